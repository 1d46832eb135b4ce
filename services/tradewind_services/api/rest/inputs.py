"""A request's parameters. A handler takes those it understands, and any others are refused."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypeVar

import pydantic_core
from google.protobuf.timestamp_pb2 import Timestamp
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)
from starlette.datastructures import QueryParams

from tradewind.v1.resources_pb2 import TimeRange
from tradewind.wire import timestamp
from tradewind_services.api.rest.answers import Json, Malformed, invalid, to_json
from tradewind_services.api.rest.versions import Version

T = TypeVar("T")


def _as_meant(given: object) -> object:
    """pydantic reads any number as seconds since 1970, so 20240301 would be a day in that year."""
    text = str(given)
    if re.fullmatch(r"[0-9]{8}(T[0-9:.+-]+Z?)?", text):
        return datetime.fromisoformat(text)
    if re.fullmatch(r"[0-9]{2,7}|[0-9]{12}|[0-9]{14}", text):
        raise ValueError("write the time as in 2024-03-01T12:00:00Z")
    # In a query that was not encoded, the + of an offset arrives as a space.
    return re.sub(r"(:[0-9.]+) (?=[0-9])", r"\1+", given) if isinstance(given, str) else given


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("the time is outside the years 1 to 9999") from None


TEXT = TypeAdapter(str)
NAME = TypeAdapter[str](Annotated[str, Field(min_length=1)])
FLAG = TypeAdapter(bool)
INTEGER = TypeAdapter[int](Annotated[int, Field(ge=-(2**31), lt=2**31)])
COUNT = TypeAdapter[int](Annotated[int, Field(ge=0, lt=2**31)])
PORT = TypeAdapter[int](Annotated[int, Field(ge=0, lt=2**16)])
NUMBER = TypeAdapter[int](Annotated[int, Field(ge=0, lt=2**63)])
TIME = TypeAdapter[datetime](
    Annotated[datetime, BeforeValidator(_as_meant), AfterValidator(_in_utc)]
)
OBJECT = TypeAdapter(Json)
ANYTHING = TypeAdapter[Any](Any)
STATE = TypeAdapter[str | None](str | None, config=ConfigDict(str_to_lower=True))

# Options that are not served, with the value that asks for what happens anyway.
_HARMLESS: Mapping[str, object] = {
    "deserialize": False,
    "drain_dag": False,
    "exclude_internal_keys": False,
    "include_deferred": False,
    "include_later_loop_iterations": True,
    "keep_task_state": False,
    "only_new": False,
    "prevent_running_task": False,
    "reset_dag_runs": True,
    "run_on_latest_version": False,
}
_INSTANT = timedelta(microseconds=1)


def read_object(body: bytes) -> Json:
    try:
        # This parser stops at 200 levels, and at text that is not Unicode.
        found = pydantic_core.from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        is_deep = "recursion" in str(error)
        flaw = "It is nested too deeply." if is_deep else f"It is not JSON: {error}."
        raise Malformed(("body",), flaw) from None
    if not isinstance(found, dict):
        raise Malformed(("body",), "It must be a JSON object.")
    return found


class Inputs:
    """What is left of a query, or of a body. Null counts as not given."""

    def __init__(self, version: Version, place: str, values: Json) -> None:
        self._version, self._place, self._values = version, place, values

    @classmethod
    def of_query(cls, version: Version, query: QueryParams) -> "Inputs":
        values: dict[str, list[str]] = {}
        for name, value in query.multi_items():
            if value:
                values.setdefault(name, []).append(value)
        return cls(version, "query", {k: v if v[1:] else v[0] for k, v in values.items()})

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def optional(self, name: str, kind: TypeAdapter[T]) -> T | None:
        value = self._values.pop(name, None)
        return None if value is None else self.checked(name, kind, value)

    def take(self, name: str, kind: TypeAdapter[T], default: T) -> T:
        value = self.optional(name, kind)
        return default if value is None else value

    def required(self, name: str, kind: TypeAdapter[T]) -> T:
        if (value := self.optional(name, kind)) is None:
            raise self.malformed(name, "It is required.")
        return value

    def text(self, name: str) -> str:
        return self.take(name, TEXT, "")

    def flag(self, name: str, *, default: bool = False) -> bool:
        return self.take(name, FLAG, default)

    def time(self, name: str) -> Timestamp | None:
        return timestamp(self.optional(name, TIME))

    def json(self, name: str) -> str:
        """An object as text, or nothing."""
        return "" if (value := self.optional(name, OBJECT)) is None else to_json(value)

    def several(self, name: str, kind: TypeAdapter[T]) -> list[T]:
        given = self._values.pop(name, None)
        values = [] if given is None else given if isinstance(given, list) else [given]
        return [self.checked(name, kind, value) for value in values]

    def names(self, name: str) -> list[str]:
        """Repeated, or with commas between them."""
        return [part.strip() for each in self.several(name, TEXT) for part in each.split(",")]

    def choice(self, name: str, choices: Mapping[Any, T], default: str | None = None) -> T:
        return self._chosen(name, choices, self.optional(name, STATE) or default)

    def choices(self, name: str, choices: Mapping[Any, T]) -> list[T]:
        given = self.several(name, STATE)
        words = [word for each in given for word in (each.split(",") if each else [None])]
        return [self._chosen(name, choices, word) for word in words]

    def span(self, name: str) -> TimeRange:
        """The filters NAME_gte, NAME_gt, NAME_lte and NAME_lt."""
        name = self._version.word(name)
        earliest = self._bounds(f"{name}_gte", f"{name}_gt", _INSTANT)
        latest = self._bounds(f"{name}_lte", f"{name}_lt", -_INSTANT)
        return TimeRange(
            earliest=timestamp(max(earliest, default=None)),
            latest=timestamp(min(latest, default=None)),
        )

    def pattern(self, name: str) -> str:
        """The text that a name must hold."""
        text = self.text(name).strip("%")
        if "%" in text or "|" in text:
            raise invalid(f"{name} takes one piece of text, with no | and no % inside it.")
        return "" if text == "~" else text

    def order(self, orders: Mapping[str, str], default: str = "") -> str:
        """`orders` gives, for each of Airflow's names, the `order_by` that it means."""
        if not (wanted := self.names("order_by")):
            return default
        known = {self._version.word(name): order for name, order in orders.items()} | {**orders}
        if wanted[1:] or (order := known.get(wanted[0].removeprefix("-"))) is None:
            served = f"one of {', '.join(known)}" if known else "nothing"
            raise invalid(f"This order is not supported: here order_by takes {served}.")
        return f"{order} desc" if wanted[0].startswith("-") else order

    def keep_only(self, names: Iterable[str]) -> None:
        self._values = {name: self._values[name] for name in names if name in self._values}

    def refuse_the_rest(self) -> None:
        for name, value in self._values.items():
            if value in (None, []):
                continue
            if name not in _HARMLESS or self.checked(name, FLAG, value) != _HARMLESS[name]:
                raise invalid(f"{name[:100]!r} in the {self._place} is not supported here.")

    def checked(self, name: str, kind: TypeAdapter[T], value: object) -> T:
        try:
            return kind.validate_python(value)
        except ValidationError as error:
            raise self.malformed(name, f"{error.errors()[0]['msg']}.") from None

    def malformed(self, name: str, flaw: str) -> Malformed:
        return Malformed((self._place, name), flaw)

    def _chosen(self, name: str, choices: Mapping[Any, T], word: str | None) -> T:
        if word not in choices:
            raise self.malformed(name, f"It must be one of {', '.join(filter(None, choices))}.")
        return choices[word]

    def _bounds(self, inclusive: str, exclusive: str, step: timedelta) -> list[datetime]:
        bounds = [self.optional(inclusive, TIME)]
        if beyond := self.optional(exclusive, TIME):
            try:
                bounds.append(beyond + step)
            except OverflowError:
                raise self.malformed(exclusive, "No time lies beyond it.") from None
        return [bound for bound in bounds if bound]
