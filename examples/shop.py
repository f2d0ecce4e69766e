"""Raw JSON Schema definitions over an SQLite table, and an email that is sent only after approval."""

import sqlite3

from toolwire import Runner, Tool

QUESTION = "5만원 이하 블루투스 이어폰 추천해줘"
PRODUCTS = [
    ("블루투스 이어폰 라이트", "전자", 29000),
    ("블루투스 이어폰 플러스", "전자", 49000),
    ("블루투스 이어폰 프로", "전자", 159000),
    ("면 티셔츠", "의류", 15000),
    ("원목 의자", "가구", 89000),
]

SEARCH_DATABASE = {
    "name": "search_database",
    "description": "Search the shop's products. Use it when the user looks for a product or wants a recommendation.",
    "input_schema": {
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": "Words from the product's name, such as 이어폰."},
            "category": {
                "type": "string",
                "enum": ["전자", "의류", "식품", "가구", "기타"],
                "description": "The product category.",
            },
            "max_price": {"type": "number", "minimum": 0, "description": "The highest price in won, such as 50000."},
            "limit": {
                "type": "integer",
                "minimum": 1,
                "maximum": 50,
                "default": 10,
                "description": "The maximum row count.",
            },
        },
        "required": ["query"],
    },
}
SEND_EMAIL = {
    "name": "send_email",
    "description": "Send an email. Use it only when the user asks for one.",
    "input_schema": {
        "type": "object",
        "properties": {
            "to": {"type": "string", "format": "email", "description": "The recipient's address."},
            "subject": {"type": "string", "maxLength": 200, "description": "The subject line."},
            "body": {"type": "string", "description": "The message, as plain text."},
        },
        "required": ["to", "subject", "body"],
    },
}


class Shop:
    def __init__(self):
        self.connection = sqlite3.connect(":memory:")
        self.connection.row_factory = sqlite3.Row
        self.connection.executescript(
            "CREATE TABLE products (name, category, price); CREATE TABLE outbox (recipient, subject, body)"
        )
        self.connection.executemany("INSERT INTO products VALUES (?, ?, ?)", PRODUCTS)
        # An sqlite3 connection belongs to one thread, so these run inline.
        self.tools = [
            Tool.from_schema(SEARCH_DATABASE, self.search_database, inline=True),
            Tool.from_schema(SEND_EMAIL, self.send_email, inline=True, approval=True),
        ]

    def search_database(self, query, limit, category=None, max_price=None):
        return self.connection.execute(
            """SELECT * FROM products
               WHERE instr(name, :query) AND (:category IS NULL OR category = :category)
                 AND (:max_price IS NULL OR price <= :max_price)
               ORDER BY price LIMIT :limit""",
            {"query": query, "category": category, "max_price": max_price, "limit": limit},
        ).fetchall()

    def send_email(self, to, subject, body):
        with self.connection:
            self.connection.execute("INSERT INTO outbox VALUES (?, ?, ?)", (to, subject, body))
        return f"Sent to {to}."


def prompt_for_approval(call):
    return input(f"Run {call.name}({call.arguments})? [y/N] ").strip().lower() == "y"


if __name__ == "__main__":
    print(Runner(tools=Shop().tools, approve=prompt_for_approval).run(QUESTION).text)
