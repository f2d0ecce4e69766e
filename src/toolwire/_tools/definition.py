"""A tool: a function, the definition that a model is sent, and the options for running it."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import WRAPPER_ASSIGNMENTS, cached_property, partial
from inspect import Parameter
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, Concatenate, NoReturn, Self, Unpack, cast, overload

from toolwire._errors import ConfigError, ToolError, validate_option
from toolwire._json import FrozenDict, Json, replace_text_surrogates
from toolwire._messages.calls import ToolCall
from toolwire._providers.registry import read_tool_definition
from toolwire._providers.vendor_tools import TEXT_CALL, get_call_kind
from toolwire._schema.coercion import ArgumentCoercer
from toolwire._schema.loading import load_schema
from toolwire._schema.validation import InvalidArgumentsError
from toolwire._tools.arguments import Arguments, SchemaArguments
from toolwire._tools.binding import ArgumentBinder
from toolwire._tools.context import Context
from toolwire._tools.docstring import parse_docstring
from toolwire._tools.hints import build_typed_arguments
from toolwire._tools.options import ApprovalRule, ToolOptions, freeze_tool_options, validate_tool_options
from toolwire._tools.signature import Signature, get_parameters
from toolwire._tools.values import SCALAR_TYPES, copy_data
lazy from toolwire._tools.methods import select_method_names
lazy from toolwire._tools.typed_arguments import TypedArguments
lazy from toolwire_adapters.tool_objects import import_tool_object

_FUNCTION_TYPES = (FunctionType, MethodType, BuiltinFunctionType, partial, type)
_WRAPPER_ATTRIBUTES = frozenset({*WRAPPER_ASSIGNMENTS, "__wrapped__"})
_NO_ENTRIES: Mapping[str, Json] = frozendict()


class Tool[**P = ..., R = Any]:
    """A function that a model can call. Create one with `tool` or `Tool.from_schema`.

    A tool is immutable, and remains callable. Each of the `ToolOptions` is also an attribute.

    Attributes:
        name: The name that the model calls.
        description: When to use the tool.
        parameters: The JSON Schema of its arguments.
        function: The function that it runs.
        signature: The parameters of the function.
        options: The options that were set, including the name.
        is_async: Whether the function is a coroutine function.
        accepts_context: Whether the function has a `Context` parameter.
        is_unbound: Whether the function is a method that is not yet bound to an instance.
    """

    name: str
    description: str
    parameters: Json
    signature: Signature
    options: Mapping[str, Any]
    is_async: bool
    accepts_context: bool
    is_unbound: bool
    timeout: float | None
    retries: int
    retry_on: type[Exception] | tuple[type[Exception], ...] | None
    backoff: float
    approval: ApprovalRule
    strict: bool
    sequential: bool
    inline: bool
    idempotent: bool
    cancellable: bool | None
    external: bool
    keywords: tuple[str, ...]
    examples: tuple[Json, ...]
    provider_options: Mapping[str, Json]
    native: Mapping[str, Json]
    _function: Callable[..., Any]
    _binder: ArgumentBinder
    _predicate: Callable[[ToolCall, object], bool | Awaitable[bool]] | None

    def __init__(self, function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> None:
        if not isinstance(function, (Tool, *_FUNCTION_TYPES)):
            function = _convert_tool_object(function)
        if isinstance(function, Tool):
            if type(function).validate is not type(self).validate:  # A copy of a `ProviderTool` must remain one.
                object.__setattr__(self, "__class__", type(function))
            vars(self).update(vars(function))
            self._configure({**function.options, **options})
            if "examples" in options:
                self._validate_examples()
            return
        signature = Signature(function)
        description, parameter_descriptions = parse_docstring(inspect.getdoc(signature.source))
        merged = {"name": signature.name, "description": description, **_get_wrapped_options(function), **options}
        if merged["name"] in (None, "<lambda>"):
            kind = "A lambda" if merged["name"] else f"An instance of {type(signature.source).__name__}"
            raise ConfigError(f"{kind} has no name for the model to call. Use tool(function, name=...).")
        self._configure(merged)
        self._define(function, signature, build_typed_arguments(signature, self.name, parameter_descriptions))

    @classmethod
    def from_schema(
        cls,
        definition: Mapping[str, Any] | Any,
        function: Callable[..., Any] | None = None,
        *,
        fill_defaults: bool = True,
        **options: Unpack[ToolOptions],
    ) -> Tool:
        """Create a tool from a definition in the format of Anthropic, OpenAI, Gemini or MCP.

        `function` receives keyword arguments that are valid under the definition's schema. With `fill_defaults`,
        a missing argument gets its top-level `default`. An external tool needs no function. A vendor's own fields,
        such as `defer_loading`, become `provider_options` for that vendor.
        """
        schema, declared_options = read_tool_definition(definition)
        function = function or _refuse_call
        signature = Signature(function)
        created: Tool = Tool.__new__(Tool)
        created._configure({**declared_options, **options})
        if "provider_options" in declared_options and "provider_options" in options:
            merged = dict(declared_options["provider_options"])
            merged |= {name: merged.get(name, {}) | fields for name, fields in created.provider_options.items()}
            created._configure({**created.options, "provider_options": merged})
        if function is _refuse_call and not created.external:
            _refuse_call()
        created._define(function, signature, SchemaArguments(schema, created.name, signature, fill_defaults))
        return created

    @staticmethod
    def from_methods(
        instance: object,
        include: Sequence[str],
        *,
        exclude: Sequence[str] = (),
        prefix: str = "",
        **options: Unpack[ToolOptions],
    ) -> list[Tool]:
        """Create a tool for each selected public method of `instance`.

        Args:
            instance: The object whose methods run.
            include: Names or shell-style patterns. A pattern matches no inherited method, and must match some method.
            exclude: Names or patterns to remove from that selection.
            prefix: Text to put before each tool's name.
            options: The options of every tool. A method's own `@tool` options take precedence.
        """
        if "name" in options or "description" in options:
            raise ConfigError("from_methods takes no name or description. Set them on a method with @tool(...).")
        validate_option("prefix", prefix, isinstance(prefix, str), "a str")
        tools = []
        for name in select_method_names(instance, include, exclude, Tool):
            method = as_tool(getattr(instance, name))
            # An alias, such as `find = search`, has the name of its attribute unless `@tool` has set another.
            tool_name = name if method.name == method.signature.name else method.name
            method_options: Any = {**options, **method.options, "name": prefix + tool_name}
            tools.append(Tool(method, **method_options))
        return tools

    @classmethod
    def from_arguments(
        cls,
        function: Callable[..., Any],
        arguments: Arguments,
        *,
        parameter: str | None = None,
        **options: Unpack[ToolOptions],
    ) -> Tool:
        """Create a tool whose schema and validation are those of `arguments`, whatever the hints of `function`.

        The result of `arguments.convert` is passed as the keyword argument named `parameter`. Without `parameter`
        it must be a dict of keyword arguments.
        """
        created: Tool = Tool.__new__(Tool)
        created._configure(options)
        created._define(function, Signature(function), arguments, parameter)
        return created

    def _define(
        self, function: Callable[..., Any], signature: Signature, arguments: Arguments, parameter: str | None = None
    ) -> None:
        schema = arguments.schema
        vars(self).update(
            __wrapped__=function,
            __doc__=signature.source.__doc__,
            __name__=signature.name or type(signature.source).__name__,
            parameters=schema if type(schema) is FrozenDict else load_schema(schema, self.name),
            signature=signature,
            is_async=inspect.iscoroutinefunction(function),
            accepts_context=signature.context is not None,
            is_unbound=signature.needs_instance,
            _function=function,
            _binder=ArgumentBinder(signature, arguments, parameter),
        )
        self._validate_examples()

    def _validate_examples(self) -> None:
        for index, example in enumerate(self.examples):
            try:
                self.validate(ToolCall("", self.name, example))
            except InvalidArgumentsError as error:
                raise ConfigError(f"Cannot define tool {self.name!r}: examples[{index}] is invalid: {error}") from None

    def _configure(self, options: Mapping[str, Any]) -> None:
        validate_tool_options(options)
        options = freeze_tool_options(options)
        approval = options.get("approval", False)
        vars(self).update(
            options=options,
            name=replace_text_surrogates(options["name"]),
            description=replace_text_surrogates(options.get("description", "")),
            timeout=options.get("timeout", 300.0),
            retries=options.get("retries", 0),
            retry_on=options.get("retry_on"),
            backoff=options.get("backoff", 0.2),
            approval=approval,
            strict=options.get("strict", False),
            inline=options.get("inline", False),
            sequential=options.get("sequential", False) or options.get("inline", False),
            idempotent=options.get("idempotent", False),
            cancellable=options.get("cancellable"),
            external=options.get("external", False),
            keywords=options.get("keywords", ()),
            examples=options.get("examples", ()),
            provider_options=options.get("provider_options", _NO_ENTRIES),
            native=options.get("native", _NO_ENTRIES),
            _predicate=_adapt_predicate(approval) if callable(approval) else None,
        )

    @property
    def function(self) -> Callable[P, R]:
        """The function that the tool runs."""
        return self._function

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__[**Q](self: Tool[Concatenate[Any, Q], R], instance: object, owner: type | None = None) -> Tool[Q, R]: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None or not self.is_unbound:
            return self
        method = MethodType(self._function, instance)
        bound = object.__new__(type(self))
        vars(bound).update(vars(self), _function=method, __wrapped__=method, is_unbound=False)
        return bound

    def __setattr__(self, name: str, value: object) -> None:
        if name not in _WRAPPER_ATTRIBUTES:  # `functools.update_wrapper` sets these, and they do not affect a call.
            self.__delattr__(name)
        vars(self)[name] = value

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"Cannot change {name!r} of tool {self.name!r}: a Tool is immutable. "
            "Use tool(existing_tool, **options) to create one with other options."
        )

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    @cached_property
    def _coercer(self) -> ArgumentCoercer:
        return ArgumentCoercer([self.parameters], self.parameters)

    def coerce(self, call: ToolCall) -> ToolCall:
        """Return `call` with its arguments coerced to the schema. It is the same object if none needed that."""
        if self.native and get_call_kind(call) == TEXT_CALL:
            call = self._name_text_input(call)
        arguments = self._coercer.coerce_value(call.arguments)
        return call if arguments is call.arguments else replace(call, arguments=arguments)

    def _name_text_input(self, call: ToolCall) -> ToolCall:
        """Put a free-text input under the name of the tool's only parameter, which a dialect does not know."""
        names = list(self.parameters.get("properties", ()))
        arguments = call.arguments or {}
        if len(names) != 1 or len(arguments) != 1 or names[0] in arguments:
            return call
        return replace(call, arguments={names[0]: next(iter(arguments.values()))}, raw_arguments="")

    def validate(self, call: ToolCall) -> ValidatedCall:
        """Coerce and validate the arguments of `call`. Raise `InvalidArgumentsError`, or a validator's exception."""
        if call.arguments is None:
            raise InvalidArgumentsError([((), call.problem or "they could not be parsed")])
        if (values := self._binder.convert_exact(call.arguments)) is None:
            call = self.coerce(call)
            values = self._binder.convert_arguments(call.arguments or {})
        return ValidatedCall(self, call, self._binder, values)

    def requires_approval(self, call: ToolCall, context: object) -> bool | Awaitable[bool]:
        """Apply the `approval` option to `call`, which should be `ValidatedCall.resolved`."""
        return self._predicate(call, context) if self._predicate else bool(self.approval)

    def should_retry(self, error: BaseException) -> bool:
        """Return whether the `retry_on` option covers `error`."""
        if self.retry_on is None:
            return isinstance(error, Exception) and not isinstance(error, ToolError)
        return isinstance(error, self.retry_on)


class ValidatedCall:
    """A call whose arguments have passed validation. Each validator and default factory has run once.

    Attributes:
        tool: The tool that it calls.
        submitted: The call as it was submitted, after coercion.
    """

    __slots__ = ("_binder", "_resolved", "_values", "submitted", "tool")

    def __init__(self, tool: Tool, submitted: ToolCall, binder: ArgumentBinder, values: Json) -> None:
        self.tool = tool
        self.submitted = submitted
        self._binder = binder
        self._values: Json | None = values
        self._resolved: ToolCall | None = None

    @property
    def resolved(self) -> ToolCall:
        """The call with the values that the function receives, in JSON form: defaults filled, validators applied."""
        return self._resolved or self._resolve_call()

    def _resolve_call(self) -> ToolCall:
        call = self.submitted
        arguments = self._binder.resolve_arguments(self._get_values(), call.arguments or {})
        self._resolved = replace(call, arguments=arguments, raw_arguments="", submitted_arguments=call.arguments)
        return self._resolved

    def _get_values(self) -> Json:
        if self._values is None:
            self._values = self._binder.convert_arguments(self.submitted.arguments or {})
        return self._values

    def bind(self, context: Context | None) -> Callable[[], Any]:
        """Return the function with its arguments bound, for one attempt."""
        values = self._get_values()
        if self._binder.has_mutable_defaults or not SCALAR_TYPES.issuperset(map(type, values.values())):
            self._preserve_values(values)
        return self.tool.signature.bind_arguments(self.tool.function, values, context)

    def _preserve_values(self, values: Json) -> None:
        """Keep `resolved` and later attempts independent of `values`, which the function may mutate."""
        if self._resolved is None and (self._binder.has_mutable_defaults or not self._binder.is_repeatable):
            self._resolve_call()
        if self._binder.is_repeatable:
            self._values = None  # Converting again on demand is cheaper than a copy that is rarely needed.
        elif self.tool.retries:
            self._values = copy_data(values)


def as_tool(source: object) -> Tool:
    """Convert an element of `tools=` to a `Tool`, or raise `ConfigError`."""
    converted = source if isinstance(source, Tool) else Tool(cast(Callable[..., Any], source))
    if converted.is_unbound:
        raise ConfigError(f"{converted.name} is a method. Take it from an instance, not from the class.")
    return converted


def _refuse_call(**arguments: Any) -> NoReturn:
    raise ConfigError("This tool has no function. Pass one to Tool.from_schema, or set external=True.")


def _convert_tool_object(source: object) -> Callable[..., Any]:
    """Return a `Tool` for the tool object of another library, or `source` itself if it is a plain callable."""
    imported = import_tool_object(source)
    if imported is None:
        if not callable(source):
            raise ConfigError(
                f"A tool is a function or a Tool, not a {type(source).__name__}. "
                "For a JSON definition use Tool.from_schema(definition, function)."
            )
        return source
    if imported.validation == "schema":
        return Tool.from_schema(imported.definition, imported.function, fill_defaults=False)
    schema, options = read_tool_definition(imported.definition)
    if imported.validation == "signature":
        arguments = build_typed_arguments(Signature(imported.function), options["name"], {}, schema)
        return Tool.from_arguments(imported.function, arguments, **options)
    arguments = TypedArguments(imported.validation, options["name"], schema)
    return Tool.from_arguments(imported.function, arguments, parameter="arguments", **options)


def _get_wrapped_options(function: Any) -> Mapping[str, Any]:
    """Return the options of a `Tool` inside a `partial` or a decorator, so that its `approval` is not lost."""
    while not isinstance(function, Tool):
        inner = function.func if isinstance(function, partial) else inspect.unwrap(function, stop=_is_tool)
        if inner is function:
            return {}
        function = inner
    return function.options


def _is_tool(value: object) -> bool:
    return isinstance(value, Tool)


def _adapt_predicate(predicate: Callable[..., Any]) -> Callable[[ToolCall, object], Any]:
    """Return a function of the call and the context. The context is passed only if `predicate` asks for it."""
    try:
        parameters = get_parameters(predicate)[1:]
    except TypeError, ValueError:
        parameters = []
    is_partial_keyword = isinstance(predicate, partial) and "context" in predicate.keywords
    for parameter in parameters:
        # A default under another name, as in `lambda call, limit=100:`, is not a request for the context.
        is_context = parameter.default is Parameter.empty or (parameter.name == "context" and not is_partial_keyword)
        if is_context and parameter.kind is Parameter.POSITIONAL_ONLY:
            return predicate
        if is_context and parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
            name = parameter.name
            return lambda call, context: predicate(call, **{name: context})
    return lambda call, context: predicate(call)


@overload
def tool[**P, R](function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> Tool[P, R]: ...
@overload
def tool[**P, R](**options: Unpack[ToolOptions]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Create a `Tool` from a typed function, as `@tool` or `@tool(**options)`. See `ToolOptions`."""
    return partial(Tool, **options) if function is None else Tool(function, **options)
