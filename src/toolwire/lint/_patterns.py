"""Word lists and text patterns, in several languages, that refine the structural checks."""

import re

# Text, with its spaces removed, that consists only of words with no specific meaning.
FILLER = re.compile(
    r"(?:\d|do|does|run|execute|exec|process|handler?|perform|manage|my|the|it|some|various|things?|stuff|data|tool"
    "|func|function|action|helper|utils?|misc|foo|bar|mach[et]?|tu[et]?|etwas|verschiedene|dinge?|sachen?|daten"
    "|hacer?|varias|cosas?|algo|datos|faire|fait|diverses|choses?|truc|сделать|делает|разные|вещи|данные"
    "|여러|가지|다양한|작업|처리|실행|수행|데이터|무언가|뭔가|일|[을를]|하기|한다|합니다"
    "|いろいろな|様々な|こと|処理|実行|作業|データ|何か|を|する|します|行います|各种|处理|执行|操作|数据|做|事情?|东西)+"
)
MODE_PARAMETER_NAME = re.compile(
    "action|operation|op|command|aktion|acción|действие|동작|작업|명령|操作|动作|アクション"
)
FORMATTED_PARAMETER_NAME = re.compile(
    r"\b(?:date|time|timestamp|timezone|duration|period|currency|locale|phone|cron|\w+ code|datum|zeit|währung|fecha)$"
    "|날짜|시각|통화|코드|日付|時刻|通貨|コード|日期|时间|货币"
)
QUOTED_VALUE = r"""(?:['"`‘“„«「][\w+/-]{1,30}['"`’”“»」])"""
_NEXT_QUOTED_VALUE = rf"(?:(?:\s?[,、，/|]\s?(?:\w{{1,4}}\s?)?|\s?\w{{1,4}}\s?){QUOTED_VALUE})"
# Group 1 is the list. Two quoted words are common in prose, so a pair matches only after a colon or ending a sentence.
VALUE_LISTS = (
    re.compile(rf"({QUOTED_VALUE}{_NEXT_QUOTED_VALUE}{{2,}})"),
    re.compile(rf"[:：(（]\s?({QUOTED_VALUE}{_NEXT_QUOTED_VALUE})"),
    re.compile(rf"({QUOTED_VALUE}{_NEXT_QUOTED_VALUE})(?:[.。]|$)"),
    re.compile(r"[:：(（]\s?([\w-]{1,20}(?:(?:, |[、，]| ?\| ?)(?:\w{1,4} )?[\w-]{1,20}){2,})(?:[)）.。]|$)"),
)
# A `pattern` such as ^(asc|desc)$.
LITERAL_ALTERNATION = re.compile(r"\^\((?:\?:)?([\w-]+(?:\|[\w-]+)+)\)\$")
# A list of examples has the same syntax as a closed set of values. These phrases mark a list as incomplete.
OPEN_LIST_MARKER = re.compile(
    r"\b(?:e\.?g|ex|examples?|instance|such as|like|etc|includ\w+|common\w*|other|any|custom|separated"
    r"|z\. ?b|beispiel\w*|usw|etwa|ejemplo|ej|exemple|exemplo|esempio|например)\b"
    r"|\.\.\.|…|예[:를시) ]|등\b|같은|例|など|如|等(?![级級待])",
    re.IGNORECASE,
)
EXAMPLE_MARKER = re.compile(r"""[\d"`‘“„«「(（:：/]|(?<!\w)'|\b[A-Z]{2,}[-_]|YYYY""")
