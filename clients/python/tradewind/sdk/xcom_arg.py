"""A task's output, as it stands in the arguments of other tasks before it exists."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from tradewind.internal.v1.attempt_pb2 import MapItem
from tradewind.internal.v1.dag_spec_pb2 import MapLength
from tradewind.rules import is_airflow_3
from tradewind.sdk import scope
from tradewind.sdk.exceptions import XComNotFound
from tradewind.sdk.graph import Node, Nodes
from tradewind.sdk.sentinels import NOTSET
from tradewind.sdk.setup_teardown import SetupTeardownBlock
from tradewind.sdk.templates import Resolvable
from tradewind.sdk.xcom import XCOM_RETURN_KEY, LazyXComSequence
from tradewind.sdk.xcom_codec import decode

if TYPE_CHECKING:
    from tradewind.sdk.task import Task

_LEAVES, _COLLECTIONS = (str, int, type), (list, tuple, set)


class XComArg(Node, Resolvable):
    def __new__(cls, *args: Any, **kwargs: Any) -> "XComArg":
        # `XComArg(task)` is `task.output`.
        return object.__new__(PlainXComArg if cls is XComArg else cls)

    def references(self) -> Iterator["PlainXComArg"]:
        raise NotImplementedError

    def map_length(self) -> MapLength:
        raise NotImplementedError

    def item(self, index: int, context: Any) -> Any:
        """What the instance at this index of a map over the output gets."""
        return item_of(self.column(context), index)

    def column(self, context: Any) -> Any:
        """The output, for a reader who wants only its length and the running instance's item."""
        return self.resolve(context)

    @property
    def roots(self) -> list["Task"]:
        return [reference.operator for reference in self.references()]

    leaves = roots

    def map(self, f: Callable[[Any], Any]) -> "XComArg":
        if not callable(f) or hasattr(f, "operator_class"):
            raise ValueError(f"map() takes a plain function, not {f!r}")
        return _Mapped(self, f)

    def zip(self, *others: "XComArg", fillvalue: Any = NOTSET) -> "XComArg":
        return _Zipped([self, *others], fillvalue)

    def concat(self, *others: "XComArg") -> "XComArg":
        return _Concatenated([self, *others])


class PlainXComArg(XComArg):
    _is_output = True

    def __init__(self, operator: "Task", key: str = XCOM_RETURN_KEY) -> None:
        scope.xcom_args_exist = True
        self.operator = operator
        self.key = key

    def __getitem__(self, key: str) -> "PlainXComArg":
        if not isinstance(key, str):
            raise ValueError(f"A task's output is looked up by an XCom's key, not by {key!r}")
        return PlainXComArg(self.operator, key)

    def __iter__(self) -> Iterator[Any]:
        raise TypeError(
            f"The output of {self.operator.task_id!r} does not exist until the task runs. "
            "To have a task for each of its items, use expand()."
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlainXComArg) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.operator, self.key))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        return f"XComArg({self.operator!r}, {self.key!r})"

    def __str__(self) -> str:
        """A template, so that the output can be part of an f-string."""
        task = self.operator
        arguments = f"task_ids='{task.task_id}', dag_id='{task.dag_id}', key='{self.key}'"
        return f"{{{{ task_instance.xcom_pull({arguments}) }}}}"

    def references(self) -> Iterator["PlainXComArg"]:
        yield self

    def map_length(self) -> MapLength:
        return MapLength(task_id=self.operator.task_id)

    def resolve(self, context: Any) -> Any:
        task, ti = self.operator, context["ti"]
        if ti.reads_many_of(task):
            values = LazyXComSequence(lambda: ti.outputs_of(task, self.key))
            if is_airflow_3() or values:
                return values
        elif (value := ti.output_of(task, self.key)) is not NOTSET:
            return value
        if self.key == XCOM_RETURN_KEY or task.multiple_outputs:
            return None
        raise XComNotFound(
            f"Task {task.task_id!r} pushed no XCom {self.key!r}. If it returns a dict with that "
            "key, give it multiple_outputs=True."
        )

    def item(self, index: int, context: Any) -> Any:
        ti = context["ti"]
        if ti.reads_many_of(self.operator) and not self._sent_items(context):
            # Only one value is fetched, or a map over a map would cost the square of its length.
            return ti.nth_output_of(self.operator, index)
        return super().item(index, context)

    def column(self, context: Any) -> Any:
        if not (sent := self._sent_items(context)):
            return self.resolve(context)
        known = {each.index: each.value for each in sent}
        whole = cache(lambda: self.resolve(context))
        return _View(sent[0].length, lambda i: decode(known[i]) if i in known else whole()[i])

    def _sent_items(self, context: Any) -> list[MapItem]:
        sent = context["ti"].assignment.map_items
        return [each for each in sent if each.task_id == self.operator.task_id]

    @property
    def is_setup(self) -> bool:
        return self.operator.is_setup

    @property
    def is_teardown(self) -> bool:
        return self.operator.is_teardown

    def as_setup(self) -> Self:
        self.operator.as_setup()
        return self

    def as_teardown(
        self, *, setups: Nodes | None = None, on_failure_fail_dagrun: bool | None = None
    ) -> Self:
        self.operator.as_teardown(setups=setups, on_failure_fail_dagrun=on_failure_fail_dagrun)
        return self

    def __enter__(self) -> SetupTeardownBlock:
        return self.operator.__enter__()

    def __exit__(self, *exception: object) -> None:
        self.operator.__exit__(*exception)


def item_of(values: Any, index: int) -> Any:
    """A dict's items are its (key, value) pairs."""
    return list(values.items())[index] if isinstance(values, Mapping) else values[index]


class _View(Sequence[Any]):
    """A sequence whose items are worked out one at a time."""

    def __init__(self, length: int, item: Callable[[int], Any]) -> None:
        self._indexes, self._item = range(length), item

    def __len__(self) -> int:
        return len(self._indexes)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._indexes[index]
        return list(map(self._item, chosen)) if isinstance(chosen, range) else self._item(chosen)

    def __repr__(self) -> str:
        return repr(list(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class _Derived(XComArg):
    def __init__(self, sources: Sequence[XComArg]) -> None:
        self._sources = sources
        for source in sources:
            if not isinstance(source, XComArg):
                raise TypeError(f"zip() and concat() take the outputs of tasks, not {source!r}")
        require_return_values(self)

    def references(self) -> Iterator[PlainXComArg]:
        for source in self._sources:
            yield from source.references()

    def _lengths(self) -> MapLength.Parts:
        return MapLength.Parts(parts=[source.map_length() for source in self._sources])

    def _values(self, context: Any) -> list[Sequence[Any]]:
        found = [source.column(context) for source in self._sources]
        for values in found:
            if not isinstance(values, Sequence | Mapping):
                raise ValueError(f"map(), zip() and concat() need lists or dicts, not {values!r}")
        return [list(each.items()) if isinstance(each, Mapping) else each for each in found]


class _Mapped(_Derived):
    def __init__(self, source: XComArg, function: Callable[[Any], Any]) -> None:
        super().__init__([source])
        self._function = function

    def map_length(self) -> MapLength:
        return self._sources[0].map_length()

    def resolve(self, context: Any) -> Any:
        (values,) = self._values(context)
        return _View(len(values), lambda index: self._function(values[index]))

    def item(self, index: int, context: Any) -> Any:
        return self._function(self._sources[0].item(index, context))


class _Zipped(_Derived):
    def __init__(self, sources: Sequence[XComArg], fillvalue: Any) -> None:
        super().__init__(sources)
        self._fill = fillvalue

    def map_length(self) -> MapLength:
        parts = self._lengths()
        return MapLength(shortest=parts) if self._fill is NOTSET else MapLength(longest=parts)

    def resolve(self, context: Any) -> Any:
        columns = self._values(context)
        length = (min if self._fill is NOTSET else max)(map(len, columns))
        return _View(length, lambda i: tuple(c[i] if i < len(c) else self._fill for c in columns))


class _Concatenated(_Derived):
    def map_length(self) -> MapLength:
        return MapLength(sum=self._lengths())

    def resolve(self, context: Any) -> Any:
        parts = self._values(context)

        def item(index: int) -> Any:
            for part in parts:
                if index < len(part):
                    return part[index]
                index -= len(part)
            raise IndexError(index)

        return _View(sum(map(len, parts)), item)


def require_return_values(value: XComArg) -> None:
    for reference in value.references():
        if reference.key != XCOM_RETURN_KEY:
            raise ValueError(
                f"Only a task's return value can be mapped over, not the XCom {reference.key!r} "
                f"of {reference.operator.task_id!r}"
            )


def find_references(value: Any) -> list[PlainXComArg]:
    """The outputs of tasks anywhere in a value that will be rendered."""
    found: list[PlainXComArg] = []
    seen: set[int] = set()
    pending = [value]
    for each in pending:
        if each is None or isinstance(each, _LEAVES) or (key := id(each)) in seen:
            continue
        seen.add(key)
        if isinstance(each, _COLLECTIONS):
            pending += each
        elif isinstance(each, Resolvable):
            found += each.references()
        elif isinstance(each, dict):
            pending += each.values()
        else:
            fields = getattr(each, "template_fields", None) or ()
            pending += [getattr(each, name, None) for name in fields]
    return found
