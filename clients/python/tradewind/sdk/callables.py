"""Calling a user's function with the parts of the context that it asks for."""

import inspect
from collections.abc import Callable, Collection, Generator, Mapping
from types import CoroutineType, FunctionType, GeneratorType
from typing import Any, NamedTuple


class Parameters(NamedTuple):
    # The positional ones first. Neither `*args` nor `**kwargs` is among them.
    names: tuple[str, ...]
    positional_count: int
    required: frozenset[str]
    takes_any_positional: bool
    takes_any_keyword: bool


# A file that makes many tasks mostly makes them of one function.
_last: tuple[object, object, Parameters] | None = None


def parameters_of(function: Callable[..., Any]) -> Parameters:
    # A plain function's code says it all, at a twentieth of the cost of `inspect.signature`.
    if type(function) is FunctionType and not function.__dict__:
        return _parameters_of_code(function)
    try:
        every = inspect.signature(function).parameters.values()
    except ValueError:  # a built-in that does not say
        return Parameters((), 0, frozenset(), True, False)
    named = [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return Parameters(
        tuple(each.name for each in named),
        sum(each.kind != each.KEYWORD_ONLY for each in named),
        frozenset(each.name for each in named if each.default is each.empty),
        any(each.kind == each.VAR_POSITIONAL for each in every),
        any(each.kind == each.VAR_KEYWORD for each in every),
    )


def _parameters_of_code(function: FunctionType) -> Parameters:
    global _last
    code = function.__code__
    defaults = (len(function.__defaults__ or ()), *(function.__kwdefaults__ or ()))
    if (last := _last) and last[0] is code and last[1] == defaults:
        return last[2]
    count = code.co_argcount
    names = code.co_varnames[: count + code.co_kwonlyargcount]
    parameters = Parameters(
        names,
        count,
        frozenset(names).difference(names[count - defaults[0] : count], defaults[1:]),
        bool(code.co_flags & inspect.CO_VARARGS),
        bool(code.co_flags & inspect.CO_VARKEYWORDS),
    )
    _last = code, defaults, parameters
    return parameters


def determine_kwargs(
    func: Callable[..., Any], args: Collection[Any], kwargs: Mapping[str, Any]
) -> Mapping[str, Any]:
    """Those of `kwargs` that `func` takes, beside the positional `args`."""
    parameters = parameters_of(func)
    for name in parameters.names[: min(len(args), parameters.positional_count)]:
        if name in kwargs:
            raise ValueError(
                f"{name!r} is passed by position, but is also a keyword argument or a key of the "
                "context: rename the parameter"
            )
    if parameters.takes_any_keyword:
        return dict(kwargs.items())
    return {name: kwargs[name] for name in parameters.names if name in kwargs}


class KeywordParameters(NamedTuple):
    """`determine_kwargs`, as the object that providers' decorators ask for."""

    kwargs: Mapping[str, Any]

    @classmethod
    def determine(
        cls, func: Callable[..., Any], args: Collection[Any], kwargs: Mapping[str, Any]
    ) -> "KeywordParameters":
        return cls(determine_kwargs(func, args, kwargs))

    def unpacking(self) -> Mapping[str, Any]:
        return self.kwargs

    def serializing(self) -> Mapping[str, Any]:
        return self.kwargs


def make_kwargs_callable(func: Callable[..., Any]) -> Callable[..., Any]:
    """`func`, made to ignore keywords that it does not take."""
    return lambda *args, **kwargs: func(*args, **determine_kwargs(func, args, kwargs))


def call_with_context(
    function: Callable[..., Any], args: Collection[Any], kwargs: Mapping[str, Any], context: Any
) -> Any:
    """Call a task's function. `kwargs` join the context, and win over its keys."""
    if kwargs:
        context.update(kwargs)
    return finish(function(*args, **determine_kwargs(function, args, context)), context)


def finish(result: Any, context: Any) -> Any:
    """What a call comes to: a coroutine is awaited, and a generator run to its end."""
    if isinstance(result, CoroutineType):
        import asyncio

        return asyncio.run(result)
    if isinstance(result, GeneratorType):
        return _drain(result, context)
    return result


def _drain(generator: Generator[Any, None, Any], context: Any) -> Any:
    from tradewind.sdk.assets import Metadata

    while True:
        try:
            item = next(generator)
        except StopIteration as end:
            return end.value
        if isinstance(item, Metadata):
            context["outlet_events"].record(item)
