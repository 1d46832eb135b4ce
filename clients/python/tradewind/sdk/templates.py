"""Jinja templates in operators' fields."""

import os
import re
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

import jinja2
from jinja2.nativetypes import NativeEnvironment
from jinja2.sandbox import SandboxedEnvironment, is_internal_attribute

from tradewind.sdk import scope
from tradewind.sdk.context import CONTEXT_KEYS
from tradewind.sdk.logs import LoggingMixin

if TYPE_CHECKING:
    from tradewind.sdk.dag import DAG


class Resolvable:
    """An argument whose value is known only when the task runs."""

    def resolve(self, context: Any) -> Any:
        raise NotImplementedError

    def references(self) -> Iterable[Any]:
        """The outputs of tasks that the value comes from."""
        return ()


class TemplatedValue:
    """An argument that is not text, but has a template in it."""

    def rendered(self, render: Callable[[str], Any]) -> Any:
        raise NotImplementedError


class LiteralValue(Resolvable):
    def __init__(self, value: Any) -> None:
        self.value = value

    def resolve(self, context: Any) -> Any:
        return self.value


def literal(value: Any) -> LiteralValue:
    """Keep a value from being read as a template, or as the name of a template file."""
    return LiteralValue(value)


def ds(value: date | None) -> str | None:
    return None if value is None else value.strftime("%Y-%m-%d")


def ds_nodash(value: date | None) -> str | None:
    return None if value is None else value.strftime("%Y%m%d")


def ts(value: datetime | None) -> str | None:
    return None if value is None else value.isoformat()


def ts_nodash(value: datetime | None) -> str | None:
    return None if value is None else value.strftime("%Y%m%dT%H%M%S")


def ts_nodash_with_tz(value: datetime | None) -> str | None:
    return None if value is None else value.isoformat().replace("-", "").replace(":", "")


DATE_FILTERS: dict[str, Callable[[Any], str | None]] = {
    each.__name__: each for each in (ds, ds_nodash, ts, ts_nodash, ts_nodash_with_tz)
}


class _Sandbox(SandboxedEnvironment):
    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        # Templates may read `_private` attributes; only the interpreter's own are closed.
        return not is_internal_attribute(obj, attr)


_LOOKUPS = _Sandbox(undefined=jinja2.StrictUndefined)
# A lone brace, as in `${HOME}` or in JSON, means nothing to Jinja.
_MARKUP = re.compile(r"\{[{%#]|\r")
_DOTTED_NAME = re.compile(r"\{\{ *([a-z_]+(?:\.[A-Za-z_][A-Za-z0-9_]*)*) *\}\}")


def _only(folder: str) -> Sequence[str]:
    return (folder,)


# The copies of a folder in which to look for a template file. The loader adds the snapshot's.
copies_of_folder: Callable[[str], Sequence[str]] = _only


def make_environment(dag: "DAG | None", native: bool) -> jinja2.Environment:
    options: dict[str, Any] = {
        "undefined": jinja2.StrictUndefined,
        "extensions": ["jinja2.ext.do"],
        "cache_size": 0,
    }
    if dag:
        folders = [dag.folder, *map(os.fspath, dag.template_searchpath or ())]
        copies = [copy for folder in folders for copy in copies_of_folder(folder)]
        options["loader"] = jinja2.FileSystemLoader(copies, encoding="utf-8-sig")
        options["undefined"] = dag.template_undefined
        options.update(dag.jinja_environment_kwargs or {})
    environment = NativeEnvironment(**options) if native else _Sandbox(**options)
    environment.filters.update(DATE_FILTERS)
    if dag:
        environment.globals.update(dag.user_defined_macros or {})
        environment.filters.update(dag.user_defined_filters or {})
    return environment


def render(template: jinja2.Template, context: Mapping[str, Any]) -> Any:
    """As `Template.render`, which would make every value of the context by copying it."""
    names: Any = ChainMap(context, template.globals)  # type: ignore[arg-type]
    environment = template.environment
    try:
        parts = template.root_render_func(template.new_context(names, shared=True))
        rendered = environment.concat(parts)
    except Exception:
        environment.handle_exception()
    # A native template that is one undefined name gives the undefined object itself.
    return str(rendered) if isinstance(rendered, jinja2.StrictUndefined) else rendered


class Templater(LoggingMixin):
    """Something whose `template_fields` are rendered before it is used."""

    template_fields: Collection[str] = ()
    # A field's text that ends in one of these is the name of a template file.
    template_ext: Sequence[str] = ()
    render_template_as_native_obj: bool | None = None
    _dag: "DAG | None" = None
    # The environment of the rendering under way. It is made for the first real template.
    _jinja_in_use: jinja2.Environment | None = None
    # Rendering has put a template's or another task's value into some field.
    _was_templated = False

    def get_template_env(self, dag: "DAG | None" = None) -> jinja2.Environment:
        dag = dag or self._dag
        return make_environment(dag, self._renders_natively(dag))

    def _renders_natively(self, dag: "DAG | None") -> bool:
        if self.render_template_as_native_obj is not None:
            return self.render_template_as_native_obj
        return dag is not None and dag.render_template_as_native_obj

    def prepare_template(self) -> None:
        """Called when the fields that name template files hold those files' text."""

    def resolve_template_files(self) -> None:
        environment = self.get_template_env()

        def read(value: Any) -> Any:
            if isinstance(value, str) and self._names_file(value) and environment.loader:
                return environment.loader.get_source(environment, value)[0]
            return [read(item) for item in value] if isinstance(value, list) else value

        for field in self.template_fields:
            setattr(self, field, read(getattr(self, field)))
        self.prepare_template()

    def render_template_fields(
        self, context: Any, jinja_env: jinja2.Environment | None = None
    ) -> None:
        self._do_render_template_fields(self, self.template_fields, context, jinja_env, set())

    def _do_render_template_fields(
        self,
        parent: Any,
        template_fields: Collection[str],
        context: Any,
        jinja_env: jinja2.Environment | None,
        seen_oids: set[int],
    ) -> None:
        if parent is not self:
            # It is changed in place, and other tasks may hold it too.
            scope.spoils_load = True
        try:
            for field in template_fields:
                value = getattr(parent, field)
                if value is None:
                    continue
                try:
                    if callable(value) and parent is self:
                        value = value(context=context, jinja_env=self._jinja_environment(jinja_env))
                    else:
                        value = self.render_template(value, context, jinja_env, seen_oids)
                except Exception as error:
                    error.add_note(f"while rendering the field {field!r}")
                    raise
                setattr(parent, field, value)
        finally:
            # It would keep the operator from being pickled or copied.
            if self._jinja_in_use:
                self._jinja_in_use = None

    def render_template(
        self,
        content: Any,
        context: Any,
        jinja_env: jinja2.Environment | None = None,
        seen_oids: set[int] | None = None,
    ) -> Any:
        """`content`, with every template in it rendered. What `seen_oids` holds is left alone."""
        seen = set() if seen_oids is None else seen_oids
        if id(content) in seen:
            return content
        if isinstance(content, str):
            return self._render_template_text(content, context, jinja_env)
        if isinstance(content, dict):
            return {
                key: self.render_template(value, context, jinja_env, seen)
                for key, value in content.items()
            }
        if isinstance(content, (list, tuple, set)):
            items = [self.render_template(item, context, jinja_env, seen) for item in content]
            if isinstance(content, tuple):
                return type(content)(*items) if hasattr(content, "_fields") else tuple(items)
            return set(items) if isinstance(content, set) else items
        if isinstance(content, Resolvable):
            self._was_templated = True
            return content.resolve(context)
        if isinstance(content, TemplatedValue):
            return content.rendered(
                lambda text: render(self._jinja_environment(jinja_env).from_string(text), context)
            )
        self._render_nested_template_fields(content, context, jinja_env, seen)
        return content

    def _render_nested_template_fields(
        self, value: Any, context: Any, jinja_env: jinja2.Environment | None, seen_oids: set[int]
    ) -> None:
        if not isinstance(value, type) and (fields := getattr(value, "template_fields", None)):
            seen_oids.add(id(value))
            self._do_render_template_fields(value, fields, context, jinja_env, seen_oids)

    def _render_template_text(
        self, text: str, context: Any, given: jinja2.Environment | None
    ) -> Any:
        if self._names_file(text):
            template = self._load_template_file(text, self._jinja_environment(given))
        elif given is None and self._is_plain_text(text):
            # Jinja gives a plain `str` for an enum's member too.
            return str(text).removesuffix("\n")
        elif given is None and (filled := self._fill_in_names(text, context)) is not None:
            self._was_templated = True
            return filled
        else:
            template = self._jinja_environment(given).from_string(text)
        self._was_templated = True
        return render(template, context)

    def _load_template_file(self, name: str, environment: jinja2.Environment) -> jinja2.Template:
        try:
            return environment.get_template(name)
        except jinja2.TemplateNotFound:
            raise jinja2.TemplateNotFound(
                name,
                f"{name!r} ends like the name of a template file, but there is none beside the DAG "
                "or on its template_searchpath. If it is not a file, add a space at its end.",
            ) from None

    def _names_file(self, text: str) -> bool:
        return bool(self.template_ext) and text.endswith(tuple(self.template_ext))

    def _is_plain_text(self, text: str) -> bool:
        """Jinja would give this text back as it is, but for a last line feed."""
        dag = self._dag
        if self._renders_natively(dag) or (dag and dag.jinja_environment_kwargs):
            return False
        is_usual = type(self).get_template_env is Templater.get_template_env
        return is_usual and not _MARKUP.search(text)

    def _fill_in_names(self, text: str, context: Any) -> str | None:
        """What Jinja would make of text that has only the likes of `{{ ds }}` and `{{ ti.pid }}`.

        Compiling it would cost half as much as all the rest of a short attempt. None leaves the
        text to Jinja, which also words every error.
        """
        parts = _DOTTED_NAME.split(text.removesuffix("\n"))
        # A brace just before a name would begin the markup sooner.
        if not self._is_plain_text("{x".join(parts[::2])):
            return None
        try:
            for index in range(1, len(parts), 2):
                name, *attributes = parts[index].split(".")
                if name not in CONTEXT_KEYS:
                    return None
                value = context[name]
                for attribute in attributes:
                    value = _LOOKUPS.getattr(value, attribute)
                if isinstance(value, jinja2.Undefined):
                    return None
                parts[index] = str(value)
        except Exception:
            return None
        return "".join(parts)

    def _jinja_environment(self, given: jinja2.Environment | None) -> jinja2.Environment:
        if given:
            return given
        if self._jinja_in_use is None:
            self._jinja_in_use = self.get_template_env()
        return self._jinja_in_use
