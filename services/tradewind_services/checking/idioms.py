"""The ways in which DAG authors write things, recognized in a syntax tree."""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import jinja2

from tradewind.inspection.templates import CALL, TemplateUse, template_uses

_Try = ast.Try | ast.TryStar

# No module can have this name, although a team's may well be called `context`.
CONTEXT = "<context>"
_SESSION = f"airflow.settings.Session.{CALL}"
_CONTEXT_NAMES = frozenset({"context", "kwargs", "ctx"})
_CONTEXT_OBJECTS = frozenset({"ti", "task_instance", "dag_run"})

_VARIABLE_READ = re.compile(r"(^|[.:])Variable\.a?(get|setdefault)$")
_CONNECTION_READ = re.compile(
    r"Hook\.a?get_(connections?|hook)$|^airflow\..*\.Connection\.get(_connection_from_secrets)?$"
)
# HttpHook takes its method first.
_HOOK_TAKING_ID_FIRST = re.compile(r"airflow\..*\.(?!Http)\w+Hook")
_ISOLATING_DECORATOR = re.compile(r"\btask\.\w*(virtualenv|external_python|docker|kubernetes)\b")
_ISOLATING_OPERATOR = re.compile(r"(Virtualenv|ExternalPython)Operator")
_NEVER = re.compile(r"(\w+\.)?TYPE_CHECKING|__name__ == '__main__'|False")
_VERSION = re.compile(r"(?i)airflow_?v(ersion|_?[23])|__version__|version_info")
_READS_VALUE = re.compile(r"\{[{%].*?\b(var\s*[.\[]|conn\s*[.\[])", re.DOTALL)
_JINJA = jinja2.Environment(extensions=["jinja2.ext.do"])


def literal(node: ast.AST | None) -> str | None:
    if isinstance(node, ast.Constant) and isinstance(text := node.value, str):
        # An escape can spell half a character, which no message can hold.
        return text if text.isascii() else text.encode(errors="replace").decode()
    return None


def pattern(node: ast.expr, constants: Mapping[str, str]) -> str:
    """The text of a string, with `{...}` for each part that is not known."""
    match node:
        case ast.JoinedStr(values=values):
            parts = [
                each.value if isinstance(each, ast.FormattedValue) else each for each in values
            ]
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            parts = [left, right]
        case _:
            return literal(node) or constants.get(getattr(node, "id", ""), "")
    return "".join(pattern(part, constants) or f"{{{ast.unparse(part)}}}" for part in parts)


# The context


def parameters(arguments: ast.arguments, decorators: list[str]) -> dict[str, str | None]:
    """What each parameter holds, where its name tells."""
    declared = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    known: dict[str, str | None] = {}
    for name in (each.arg for each in (*declared, arguments.vararg, arguments.kwarg) if each):
        known[name] = None
        if name in _CONTEXT_NAMES:
            known[name] = CONTEXT
        elif name in _CONTEXT_OBJECTS:
            known[name] = f"{CONTEXT}.{name}"
        elif name == "session" and any(each.endswith(".provide_session") for each in decorators):
            known[name] = _SESSION
    return known


def defaults(arguments: ast.arguments) -> Iterator[tuple[str, ast.expr]]:
    positional = reversed([*arguments.posonlyargs, *arguments.args])
    for parameter, default in (
        *zip(positional, reversed(arguments.defaults), strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ):
        if default:
            yield parameter.arg, default


def result_of(called: str, first_argument: str | None) -> str | None:
    if called == f"{CONTEXT}.get":
        return f"{CONTEXT}.{first_argument}" if first_argument in _CONTEXT_OBJECTS else None
    if called.startswith("airflow.") and called.endswith(".get_current_context"):
        return CONTEXT
    return f"{called}.{CALL}"


def as_used(name: str, node: ast.expr) -> str:
    """A hook's call is kept in its name only if it leaves the connection to the default."""
    head, call, _ = name.partition(f"Hook.{CALL}")
    if not call:
        return name
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Hook"):
            keywords = (each.arg or "conn_id" for each in node.keywords)
            if not node.args and not any(each.endswith("conn_id") for each in keywords):
                return head + call
        node = node.func if isinstance(node, ast.Call) else node.value
    return f"{head}Hook"


# Variables and connections


class Read(NamedTuple):
    kind: str
    key: ast.expr
    has_default: bool = False
    # A hook looks for its connection only when it is used.
    is_immediate: bool = True


def value_read_by(called: str, call: ast.Call) -> Read | None:
    named = {keyword.arg: keyword.value for keyword in call.keywords}
    key = call.args[0] if call.args else named.get("key") or named.get("conn_id")
    if key is None:
        return None
    if _VARIABLE_READ.search(called):
        has_default = len(call.args) > 1 or "default" in named or "default_var" in named
        return Read("variable", key, has_default)
    if _CONNECTION_READ.search(called):
        return Read("connection", key)
    if _HOOK_TAKING_ID_FIRST.fullmatch(called) and call.args:
        if not any(str(name).endswith("conn_id") for name in named):
            return Read("connection", key, is_immediate=False)
    return None


@lru_cache(maxsize=4096)
def values_in_template(text: str) -> tuple[TemplateUse, ...]:
    if not ("var" in text or "conn" in text) or not _READS_VALUE.search(text):
        return ()
    try:
        return tuple(use for use in template_uses(_JINJA.parse(text)) if use.kind != "name")
    except jinja2.TemplateSyntaxError:  # It may be only a piece of one.
        return ()


# Code that need not work here


def isolates(decorator: str) -> bool:
    return bool(_ISOLATING_DECORATOR.search(decorator))


def isolated_functions(tree: ast.Module, code: bytes) -> set[str]:
    """The functions that an operator runs in another environment."""
    if b"Virtualenv" not in code and b"ExternalPython" not in code:
        return set()
    return {
        ast.unparse(keyword.value)
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and _ISOLATING_OPERATOR.search(ast.unparse(node.func))
        for keyword in node.keywords
        if keyword.arg == "python_callable"
    }


def never_holds(test: ast.expr) -> bool:
    return bool(_NEVER.fullmatch(ast.unparse(test)))


def asks_for_version(test: ast.expr) -> bool:
    return bool(_VERSION.search(ast.unparse(test)))


def caught(statement: _Try) -> str:
    return " ".join(ast.unparse(h.type) if h.type else "Exception" for h in statement.handlers)


def suppressed(statement: ast.With) -> str:
    calls = (item.context_expr for item in statement.items)
    return " ".join(
        ast.unparse(error)
        for call in calls
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("suppress")
        for error in call.args
    )


def is_about_names(caught: str) -> bool:
    return bool(re.search("ImportError|ModuleNotFoundError|AttributeError", caught))


def is_about_values(caught: str) -> bool:
    return "KeyError" in caught or "NotFound" in caught


def tries_a_name(statement: _Try, caught: str) -> bool:
    """`except Exception` around a task's whole body is no sign that it copes."""
    if is_about_names(caught):
        return True
    return all(isinstance(each, ast.Import | ast.ImportFrom) for each in statement.body)


def catches_unset(statement: _Try, caught: str) -> bool:
    raises = any(isinstance(h.body[-1], ast.Raise) for h in statement.handlers)
    is_narrow = is_about_values(caught) or len(statement.body) == 1
    return bool(caught) and is_narrow and not raises
