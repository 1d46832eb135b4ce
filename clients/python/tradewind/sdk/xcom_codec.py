"""Python values as the JSON of an XCom. Other types travel as {"__type__": tag, "value": ...}."""

import dataclasses
import gc
import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from itertools import chain
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import pendulum

from tradewind.limits import MAX_XCOM_BYTES, MIB
from tradewind.rules import is_airflow_3
from tradewind.sdk.imports import import_target

_TAG = "__type__"
_TAG_BYTES = json.dumps(_TAG).encode()
_dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_JSON_TYPES = {str, int, float, bool, type(None), list, dict}
_DEEPEST = 20
# Enough for a look at whole levels to pay, and for an import to.
_MANY_ITEMS, _VERY_MANY_ITEMS = 32, 10_000


def encode(value: Any) -> tuple[bytes, bool]:
    """The JSON, and whether it is plain: free of tags."""
    encoder = _Encoder()
    tree = encoder.encode(value, keep_tuples=True)
    if encoder.is_large:
        import orjson

        # It is ten times as fast, but refuses huge integers and keys that are not text.
        with suppress(orjson.JSONEncodeError):
            return orjson.dumps(tree), encoder.is_plain
    return _dumps(tree).encode(), encoder.is_plain


def decode(data: bytes) -> Any:
    if _TAG_BYTES in data:
        return json.loads(data, object_hook=_rebuild)
    if len(data) < MIB or not gc.isenabled():
        return json.loads(data)
    # The collector would walk the growing value again and again, and find nothing.
    gc.disable()
    try:
        return json.loads(data)
    finally:
        gc.enable()


def split_list(data: bytes) -> list[bytes]:
    """The JSON of each item of an encoded list; nothing for any other value."""
    return [_dumps(item).encode() for item in json.loads(data)] if data.startswith(b"[") else []


def is_lazy(value: Any) -> bool:
    """A proxy for a value of the context, and not a path that merely wraps another."""
    return hasattr(type(value), "__wrapped__") and not hasattr(type(value), "serialize")


def _needs_no_change(value: object) -> bool:
    """Whether it is made of JSON's own types alone. It looks at a whole level at a time."""
    level: list[Any] = [value]
    # One that holds itself has no end.
    room = MAX_XCOM_BYTES // 2
    for _ in range(_DEEPEST):
        kinds = set(map(type, level))
        if not kinds <= _JSON_TYPES:
            return False
        floats, lists, dicts = (_only(kind, level, kinds) for kind in (float, list, dict))
        room -= sum(map(len, lists)) + sum(map(len, dicts))
        if room < 0 or not all(map(math.isfinite, floats)):
            return False
        keys = set().union(*dicts)
        if _TAG in keys or not set(map(type, keys)) <= {str}:
            return False
        if not (level := [*chain.from_iterable(chain(lists, map(dict.values, dicts)))]):
            return True
    return False


def _only(kind: type, values: list[Any], kinds: set[type]) -> list[Any]:
    return [each for each in values if type(each) is kind] if kind in kinds else []


class _Encoder:
    is_plain = True
    is_large = False
    _inside_tag = False

    def encode(self, value: Any, keep_tuples: bool) -> Any:
        if type(value) is str:
            self.is_large |= len(value) >= 4 * MIB
            return value
        if value is None or type(value) in (int, bool):
            return value
        if type(value) in (list, dict) and len(value) >= _MANY_ITEMS and _needs_no_change(value):
            self.is_large |= len(value) >= _VERY_MANY_ITEMS
            return value
        if isinstance(value, Enum):
            return self.encode(value.value, keep_tuples)
        if is_lazy(value):
            return self.encode(value.__wrapped__, keep_tuples)
        if isinstance(value, float):
            return value if math.isfinite(value) else self._tagged("float", str(value))
        if isinstance(value, str | int):
            return value
        if isinstance(value, tuple) and keep_tuples:
            return self._tagged("tuple", list(value))
        # Airflow 2 turns a tuple inside plain lists and dicts into a list.
        keep_inner = self._inside_tag or is_airflow_3()
        if isinstance(value, dict):
            if _TAG in value:
                return self._tagged("dict", [[str(key), item] for key, item in value.items()])
            return {_key(key): self.encode(item, keep_inner) for key, item in value.items()}
        if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
            return [self.encode(item, keep_inner) for item in value]
        if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
            return self.encode(value.item(), keep_tuples)
        return self._tagged(*_take_apart(value))

    def _tagged(self, tag: str, content: Any) -> dict[str, Any]:
        self.is_plain = False
        outer, self._inside_tag = self._inside_tag, True
        tagged = {_TAG: tag, "value": self.encode(content, keep_tuples=True)}
        self._inside_tag = outer
        return tagged


def _key(key: Any) -> Any:
    # Airflow 2 leaves it to JSON to make text of these: "true" and "null", not "True" and "None".
    by_json = key is None or isinstance(key, int | float)
    return key if isinstance(key, str) or (by_json and not is_airflow_3()) else str(key)


def _take_apart(value: Any) -> tuple[str, Any]:
    if isinstance(value, set | frozenset):
        # Sorted, so that one set always gives the same bytes.
        return "set" if isinstance(value, set) else "frozenset", sorted(value, key=repr)
    if isinstance(value, datetime):
        tag = "pendulum" if isinstance(value, pendulum.DateTime) else "datetime"
        return tag, [value.isoformat(), getattr(value.tzinfo, "key", None)]
    if isinstance(value, date):
        return "date", value.isoformat()
    if isinstance(value, timedelta):
        # Through the base class, since pendulum's durations count these their own way.
        value = timedelta.__pos__(value)
        return "timedelta", [value.days, value.seconds, value.microseconds]
    if isinstance(value, Decimal | UUID):
        return type(value).__name__, str(value)
    if isinstance(value, ZoneInfo):
        return "timezone", value.key
    kind = type(value)
    if kind.__name__ == "DataFrame" and kind.__module__.startswith("pandas"):
        return "DataFrame", value.to_parquet().hex()
    name = f"{kind.__module__}:{kind.__qualname__}"
    if hasattr(kind, "serialize") and hasattr(kind, "deserialize"):
        return "serialized", [name, value.serialize(), getattr(kind, "__version__", 0)]
    if hasattr(kind, "model_dump"):
        return "model", [name, value.model_dump(mode="json")]
    if (fields := _init_fields(kind)) is not None:
        return "record", [name, {alias: getattr(value, field) for field, alias in fields.items()}]
    raise TypeError(
        f"An XCom cannot hold a {kind.__name__}. Use JSON's types, dates, decimals, tuples, sets, "
        "a dataclass, or a class with serialize() and deserialize()."
    )


def _init_fields(kind: type) -> dict[str, str] | None:
    """For a dataclass or an attrs class, each attribute and the argument that sets it."""
    if dataclasses.is_dataclass(kind):
        return {field.name: field.name for field in dataclasses.fields(kind) if field.init}
    if hasattr(kind, "__attrs_attrs__"):
        return {field.name: field.alias for field in kind.__attrs_attrs__ if field.init}
    return None


def _datetime(content: list[Any]) -> datetime:
    text, zone = content
    moment = datetime.fromisoformat(text)
    return moment.astimezone(pendulum.timezone(zone)) if zone else moment


def _record(content: list[Any]) -> Any:
    kind = import_target(content[0])
    if _init_fields(kind) is None:
        raise TypeError(f"An XCom holds a {content[0]}, which is not a dataclass any more")
    return kind(**content[1])


def _data_frame(content: str) -> Any:
    from io import BytesIO

    return import_target("pandas:read_parquet")(BytesIO(bytes.fromhex(content)))


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "dict": dict,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "datetime": _datetime,
    "pendulum": lambda content: pendulum.instance(_datetime(content), tz=None),
    "date": date.fromisoformat,
    "timedelta": lambda parts: timedelta(*parts),
    "Decimal": Decimal,
    "UUID": UUID,
    "timezone": pendulum.timezone,
    "DataFrame": _data_frame,
    "serialized": lambda content: import_target(content[0]).deserialize(*content[1:]),
    "model": lambda content: import_target(content[0]).model_validate(content[1]),
    "record": _record,
}


def _rebuild(fields: dict[str, Any]) -> Any:
    return _BUILDERS[fields[_TAG]](fields["value"]) if _TAG in fields else fields
