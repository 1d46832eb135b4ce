"""Reads a Python file without running it, so that task bodies and files that fail count too."""

import ast
import builtins
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tradewind.inspection.templates import CALL, ITEM
from tradewind_services.checking import idioms
from tradewind_services.checking.source import OWN, TOP_LEVEL, Part, Reference, Request, Source

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_BUILT_IN = frozenset(vars(builtins))


def scan(code: bytes) -> Source:
    """Empty for what does not compile: loading reports that."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
        return _Scanner(tree, idioms.isolated_functions(tree, code)).source
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Source()


class _Scanner(ast.NodeVisitor):
    def __init__(self, tree: ast.Module, isolated: set[str]) -> None:
        self.source = Source()
        self._isolated = isolated
        self._part = self.source.parts[TOP_LEVEL]
        # None for a local name of which nothing is known.
        self._locals: dict[str, str | None] | None = None
        self._texts = self.source.constants
        self._guarded = self._catching = False
        # Attributes that the file sets or tests for, and which therefore need not exist.
        self._excused: set[str] = set()
        self._waiting: list[tuple[Part, _Function, bool]] = []
        for statement in tree.body:
            self._visit_top(statement)
        # As when they run, functions see all that the top level has bound.
        for part, function, guarded in self._waiting:
            self._part, self._guarded = part, guarded
            self._visit_body(function)

    def _visit_top(self, statement: ast.stmt) -> None:
        top = self._part
        if isinstance(statement, _Function | ast.ClassDef):
            self.source.aliases.pop(statement.name, None)
            self._part = self.source.parts.setdefault(statement.name, Part())
        self.visit(statement)
        self._part = top

    def _visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in nodes:
            if node:
                self.visit(node)

    @contextmanager
    def _guarding(self, guarded: bool, catching: bool = False) -> Iterator[None]:
        before = self._guarded, self._catching
        self._guarded, self._catching = before[0] or guarded, before[1] or catching
        yield
        self._guarded, self._catching = before

    # Names

    def _refer(self, name: str, line: int, is_import: bool = True) -> None:
        guarded = self._guarded or not self._excused.isdisjoint(name.split(".")[1:])
        reference = Reference(name, line, self._locals is None, guarded, is_import)
        self._part.references.append(reference)

    def _bind(self, target: str, name: str | None) -> None:
        if self._locals is not None:
            self._locals[target] = name
        elif name and not name.startswith(OWN):
            self.source.aliases[target] = name
        else:
            self.source.aliases.pop(target, None)

    def _name_of(self, node: ast.AST | None) -> str | None:
        match node:
            case ast.Name(id=name):
                if self._locals is not None and name in self._locals:
                    return self._locals[name]
                return self.source.aliases.get(name) or (None if name in _BUILT_IN else OWN + name)
            case ast.Attribute(value=inner, attr=step):
                pass
            case ast.Subscript(value=inner, slice=key):
                if (text := idioms.literal(key)) and self._name_of(inner) == idioms.CONTEXT:
                    return f"{idioms.CONTEXT}.{text}"
                step = CALL if isinstance(key, ast.Slice) else ITEM
            case ast.Call(func=inner, args=arguments):
                first = idioms.literal(arguments[0]) if arguments else None
                called = self._name_of(inner)
                return called and idioms.result_of(called, first)
            case _:
                return None
        before = self._name_of(inner)
        return before and f"{before}.{step}"

    def _visit_chain(self, node: ast.Name | ast.Attribute | ast.Subscript | ast.Call) -> None:
        """`a.b(c).d` is one reference, and what its brackets hold are others."""
        link: ast.expr = node
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            if isinstance(node, ast.Name):
                self._bind(node.id, None)
                self._texts.pop(node.id, None)
            elif not isinstance(node, ast.Call):
                self._excused.add(getattr(node, "attr", ""))
                self._visit_all([node.value, getattr(node, "slice", None)])
            return
        if name := self._name_of(node):
            self._refer(idioms.as_used(name, node), node.lineno, is_import=False)
        while isinstance(link, ast.Attribute | ast.Subscript | ast.Call):
            if isinstance(link, ast.Call):
                self._visit_arguments(link)
                link = link.func
            else:
                self._visit_all([getattr(link, "slice", None)])
                link = link.value
        if not isinstance(link, ast.Name):
            self.visit(link)

    visit_Name = visit_Attribute = visit_Subscript = visit_Call = _visit_chain

    def visit_BinOp(self, node: ast.BinOp) -> None:
        """Without recursion, since generated files chain hundreds of tasks with `>>`."""
        left: ast.expr = node
        others = []
        while isinstance(left, ast.BinOp):
            others.append(left.right)
            left = left.left
        self._visit_all([left, *reversed(others)])

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self._refer(alias.name, node.lineno)
            top = alias.name.partition(".")[0]
            self._bind(alias.asname or top, alias.name if alias.asname else top)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        package = "." * node.level + (f"{node.module}." if node.module else "")
        for alias in node.names:
            if alias.name == "*":
                self.source.star_imports.append(package)
                self._refer(package.removesuffix(".") if node.module else package, node.lineno)
            else:
                self._refer(package + alias.name, alias.lineno)
                self._bind(alias.asname or alias.name, package + alias.name)

    def _assign(self, target: ast.expr, name: str | None) -> None:
        self.visit(target)
        if isinstance(target, ast.Name) and name:
            self._bind(target.id, name)

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign) -> None:
        self._visit_all([node.value])
        name, text = self._name_of(node.value), idioms.literal(node.value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            self._assign(target, name)
            if isinstance(target, ast.Name) and text:
                self._texts[target.id] = text

    visit_AnnAssign = visit_Assign

    def visit_withitem(self, node: ast.withitem) -> None:
        self.visit(node.context_expr)
        if node.optional_vars:
            self._assign(node.optional_vars, self._name_of(node.context_expr))

    def _iterate(self, target: ast.expr, items: ast.expr) -> None:
        self.visit(items)
        name = self._name_of(items)
        self._assign(target, name and f"{name}.{ITEM}")

    def visit_For(self, node: ast.For | ast.AsyncFor) -> None:
        self._iterate(node.target, node.iter)
        self._visit_all([*node.body, *node.orelse])

    visit_AsyncFor = visit_For

    def _visit_comprehension(self, node: _Comprehension) -> None:
        with self._own_names():
            for each in node.generators:
                self._iterate(each.target, each.iter)
                self._visit_all(each.ifs)
            results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
            self._visit_all(results)

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_comprehension

    # Scopes and branches

    @contextmanager
    def _own_names(self) -> Iterator[None]:
        """For code that runs in place, but whose names stay inside it."""
        names = self.source.aliases if self._locals is None else self._locals
        tables: list[dict[str, Any]] = [names, self._texts]
        outside = [dict(table) for table in tables]
        yield
        for table, before in zip(tables, outside, strict=True):
            table.clear()
            table.update(before)

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        with self._own_names():
            self.generic_visit(node)

    def visit_FunctionDef(self, node: _Function) -> None:
        self._visit_all([*node.decorator_list, *node.args.defaults, *node.args.kw_defaults])
        if self._locals is None:
            self._waiting.append((self._part, node, self._guarded))
        else:
            self._bind(node.name, None)
            self._visit_body(node)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self._visit_body(node)

    def _visit_body(self, node: _Function | ast.Lambda) -> None:
        decorators = [self._name_of(each) or "" for each in getattr(node, "decorator_list", ())]
        outer = self._locals, self._texts
        self._locals = (self._locals or {}) | idioms.parameters(node.args, decorators)
        self._texts = {k: text for k, text in self._texts.items() if k not in self._locals}
        # An operator's own arguments are known once its task exists.
        if (name := getattr(node, "name", "")) != "__init__":
            for parameter, default in idioms.defaults(node.args):
                self._visit_named_value(parameter, default)
        with self._guarding(name in self._isolated or any(map(idioms.isolates, decorators))):
            self._visit_all(node.body if isinstance(node.body, list) else [node.body])
        self._locals, self._texts = outer

    def visit_If(self, node: ast.If) -> None:
        if idioms.never_holds(node.test):
            self._visit_all(node.orelse)
            return
        self.visit(node.test)
        with self._guarding(idioms.asks_for_version(node.test)):
            self._visit_all([*node.body, *node.orelse])

    def visit_Try(self, node: ast.Try | ast.TryStar) -> None:
        caught = idioms.caught(node)
        with self._guarding(idioms.tries_a_name(node, caught), idioms.catches_unset(node, caught)):
            self._visit_all(node.body)
        with self._guarding(idioms.tries_a_name(node, caught)):
            self._visit_all(node.handlers)
        self._visit_all([*node.orelse, *node.finalbody])

    visit_TryStar = visit_Try

    def visit_With(self, node: ast.With) -> None:
        self._visit_all(node.items)
        caught = idioms.suppressed(node)
        with self._guarding(idioms.is_about_names(caught), idioms.is_about_values(caught)):
            self._visit_all(node.body)

    def visit_Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):  # a docstring
            self.visit(node.value)

    # Variables and connections

    def _visit_arguments(self, call: ast.Call) -> None:
        name = self._name_of(call.func) or f".{getattr(call.func, 'attr', '')}"
        if getattr(call.func, "id", "") == "hasattr" and len(call.args) == 2:
            self._excused.add(idioms.literal(call.args[1]) or "")
        read = idioms.value_read_by(name, call)
        if read:
            at_load = self._locals is None and read.is_immediate
            self._request(read.kind, read.key, call.lineno, at_load, read.has_default)
        for keyword in call.keywords:
            if keyword.arg and not (read and keyword.value is read.key):
                self._visit_named_value(keyword.arg, keyword.value)
        self._visit_all([*call.args, *(keyword.value for keyword in call.keywords)])

    def visit_Dict(self, node: ast.Dict) -> None:
        for key, value in zip(node.keys, node.values, strict=True):
            self._visit_named_value(idioms.literal(key) or "", value)
            self._visit_all([key, value])

    def _visit_named_value(self, name: str, value: ast.expr) -> None:
        if name.endswith("conn_id"):
            self._request("connection", value, value.lineno, False, False)

    def _request(self, kind: str, key: ast.expr, line: int, at_load: bool, optional: bool) -> None:
        name = idioms.pattern(key, self._texts)
        constant = "" if name else self._name_of(key) or ""
        if not name and kind == "variable":
            name = f"{{{ast.unparse(key)}}}"
        if "{{" not in name:
            optional = optional or self._catching
            self._part.requests.append(Request(kind, name, line, at_load, optional, constant))

    def visit_Constant(self, node: ast.Constant) -> None:
        if (text := idioms.literal(node)) and "{" in text:
            for use in idioms.values_in_template(text):
                line = min(node.lineno + use.line - 1, node.end_lineno or node.lineno)
                self._part.requests.append(Request(use.kind, use.name, line, False, use.optional))
