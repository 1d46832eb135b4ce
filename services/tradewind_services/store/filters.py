"""Filters as SQL. Those that give `Conditions` give none if their field is not set."""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import ColumnElement, Text, any_, literal
from sqlalchemy.dialects.postgresql import ARRAY

from tradewind.limits import MAX_FILTER_VALUES
from tradewind.reasons import Reason
from tradewind.v1.resources_pb2 import TimeRange
from tradewind.wire import read_datetime
from tradewind_services.refusal import Refusal

Conditions = list[ColumnElement[bool]]


def bounded(values: Collection[Any]) -> list[Any]:
    if len(values) > MAX_FILTER_VALUES:
        message = f"A filter takes at most {MAX_FILTER_VALUES:,} values."
        raise Refusal("INVALID_ARGUMENT", message, reason=Reason.TOO_LARGE)
    return list(values)


def one_of(column: ColumnElement[Any], values: Iterable[str]) -> ColumnElement[bool]:
    """As one parameter, so that the statement is the same for any number of values."""
    return column == any_(literal(list(values), ARRAY(Text)))


def among(column: ColumnElement[Any], values: Collection[Any]) -> Conditions:
    return [column.in_(bounded(values))] if values else []


def equal(column: ColumnElement[Any], value: str | int) -> Conditions:
    return [column == value] if value else []


def if_given(column: ColumnElement[Any], request: Any, field: str) -> Conditions:
    """For an optional field, whose zero counts."""
    return [column == getattr(request, field)] if request.HasField(field) else []


def containing(column: ColumnElement[str], text: str) -> Conditions:
    # Under the collation of names, only ASCII letters have a case.
    return [column.collate("default").icontains(text, autoescape=True)] if text else []


def between(column: ColumnElement[Any], span: TimeRange) -> Conditions:
    try:
        earliest, latest = read_datetime(span, "earliest"), read_datetime(span, "latest")
    except OverflowError:
        raise Refusal("INVALID_ARGUMENT", "A time is outside the years 1 to 9999.") from None
    return ([column >= earliest] if earliest else []) + ([column <= latest] if latest else [])
