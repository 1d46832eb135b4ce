"""Keyset paging. A page is bounded in rows, in bytes and in the rows that it looks at."""

import base64
import json
import operator
import zlib
from bisect import bisect
from collections import namedtuple
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, reduce
from itertools import takewhile
from typing import Any, Protocol

from sqlalchemy import (
    ColumnElement,
    Connection,
    LargeBinary,
    Select,
    Text,
    any_,
    column,
    func,
    literal,
    literal_column,
    select,
    table,
    tuple_,
)

from tradewind.limits import MAX_PAGE_BYTES, MAX_PAGE_SIZE, MAX_ROWS_EXAMINED, MAX_SKIP
from tradewind.reasons import Reason
from tradewind_services.refusal import Refusal

Query = Select[*tuple[Any, ...]]
Order = Sequence[ColumnElement[Any]]

_DEFAULT_SIZE = 100
# How many rows that lie together are read in the time of one that does not.
_SCATTERED_COST = 4
_PAGING_FIELDS = {"page_size", "page_token", "skip", "include_total_size"}
_ZERO: ColumnElement[int] = literal_column("0")


class PageRequest(Protocol):
    """A message, which may also have `skip` and `include_total_size`."""

    page_size: int
    page_token: str


@dataclass(slots=True)
class Page:
    rows: Sequence[Any]
    next_token: str
    total_size: int = 0
    total_size_capped: bool = False

    @property
    def fields(self) -> dict[str, Any]:
        """Those of a response that has a `total_size`."""
        return {
            "next_page_token": self.next_token,
            "total_size": self.total_size,
            "total_size_capped": self.total_size_capped,
        }


def chosen_order(order_by: str, orders: Mapping[str, Order], default: str) -> tuple[Order, bool]:
    """The columns that "field" or "field desc" names, and whether they descend."""
    match (order_by.strip() or default).lower().split():
        case [name, *direction] if name in orders and direction in ([], ["asc"], ["desc"]):
            return orders[name], direction == ["desc"]
    message = f"order_by must be one of {', '.join(orders)}, alone or followed by desc."
    raise Refusal("INVALID_ARGUMENT", message, field="order_by")


def read_page(
    connection: Connection,
    query: Query,
    order: Order,
    request: PageRequest,
    *,
    descending: bool = False,
    sieve: Sequence[ColumnElement[bool]] = (),
    is_scattered: bool = False,
) -> Page:
    """`order` must be unique, never null, and among the query's columns.

    `sieve` holds the filters that no index serves. They are tried on only so many rows, so a page
    may be short or empty and still have a token. A token tells of the last row that was looked at,
    so what hides rows from the caller belongs in `query`. It looks at fewer if each row
    lies on a disk page of its own, unless it is to count them.
    """
    size, skip = _checked(request)
    keys = _Keys(order, descending, request)
    whole = query = query.order_by(*_sorted(order, descending))
    if request.page_token:
        still_to_skip, position = keys.read_token(request.page_token)
        skip += still_to_skip
        query = query.where(*keys.after(position))

    is_counted = getattr(request, "include_total_size", False)
    sight = skip + MAX_ROWS_EXAMINED // (_SCATTERED_COST if is_scattered and not is_counted else 1)
    query, horizon = _sifted(connection, query, keys, sieve, sight)
    first = query.offset(skip or None).limit(size + 1)
    rows = plain_rows(connection, _within_bytes(first, order, descending))
    page = Page(rows[:size], "")
    if has_more := bool(rows and rows[0].found_ > len(page.rows)):
        page.next_token = keys.token([getattr(page.rows[-1], each.name) for each in order])
    elif horizon:
        skipped = skip if rows or not skip else _count(connection, query, skip)
        page.next_token = keys.token(horizon, skip - skipped)

    if is_counted:
        if request.page_token:
            # From the list's start, and no further than a first page would look.
            whole, horizon = _sifted(connection, whole, keys, sieve, sight)
        else:
            whole = query
        is_all = bool(rows or not skip) and not (request.page_token or has_more)
        page.total_size = skip + len(rows) if is_all else _count(connection, whole, sight)
        page.total_size_capped = bool(horizon) or page.total_size == sight
    return page


def are_few(connection: Connection, rows: Query) -> bool:
    return _count(connection, rows, MAX_ROWS_EXAMINED) < MAX_ROWS_EXAMINED


def if_few(
    connection: Connection, key: ColumnElement[Any], candidates: Query
) -> list[ColumnElement[bool]]:
    """That `key` is among the candidates, or nothing if there are too many to sort.

    For a filter whose index does not give the list's order. Postgres would take its matches to be
    evenly spread, and walk the whole order in search of them. It takes an array to be short.
    """
    if not are_few(connection, candidates):
        return []
    return [key == any_(func.array(candidates.correlate(None).scalar_subquery()))]


def plain_rows(connection: Connection, query: Query) -> list[Any]:
    """As named tuples, whose fields are read far faster than those of a `Row`."""
    result = connection.execute(query)
    return list(map(_row_type(*result.keys())._make, result.all()))


@lru_cache(256)
def _row_type(*names: str) -> Any:
    return namedtuple("PlainRow", names)


def _sifted(
    connection: Connection,
    query: Query,
    keys: "_Keys",
    sieve: Sequence[ColumnElement[bool]],
    sight: int,
) -> tuple[Query, Any]:
    """With the position at which it stops looking, or None if that is the list's end."""
    if not sieve:
        return query, None
    # Starting workers would take longer than the search.
    connection.exec_driver_sql("SET LOCAL max_parallel_workers_per_gather = 0")
    far = query.with_only_columns(*keys.order, maintain_column_froms=True)
    horizon = connection.execute(far.offset(sight).limit(1)).first()
    return query.where(*sieve, *(keys.up_to(horizon) if horizon else ())), horizon


def page_of_names(names: Iterable[str], request: PageRequest) -> Page:
    """For a list that is not in the database."""
    size, _ = _checked(request)
    keys, left = _Keys([column("name", Text)], False, request), sorted(names)
    if request.page_token:
        _, (last,) = keys.read_token(request.page_token)
        left = left[bisect(left, last) :]
    return Page(left[:size], keys.token([left[size - 1]]) if left[size:] else "")


def _checked(request: PageRequest) -> tuple[int, int]:
    skip = getattr(request, "skip", 0)
    if request.page_size < 0:
        raise Refusal("INVALID_ARGUMENT", "page_size must not be negative.", field="page_size")
    if not 0 <= skip <= MAX_SKIP:
        message = f"skip must be from 0 to {MAX_SKIP:,}. Go further with page_token or a filter."
        raise Refusal("INVALID_ARGUMENT", message, field="skip")
    return min(request.page_size or _DEFAULT_SIZE, MAX_PAGE_SIZE), skip


def _count(connection: Connection, query: Query, most: int) -> int:
    # The order stays, since it is what leads Postgres to the index.
    counted = query.with_only_columns(_ZERO, maintain_column_froms=True).limit(most)
    return connection.scalar(select(func.count()).select_from(counted.subquery())) or 0


def _within_bytes(query: Query, order: Order, descending: bool) -> Query:
    """Its first rows that fit in a page, at least one, each with the number of all in `found_`."""
    shape = tuple((name, each.type) for name, each in query.selected_columns.items())
    cut = _cut(shape, tuple(each.name for each in order), descending)
    return cut.add_cte(query.cte("page_"))


# Building this takes longer than Postgres needs to answer it.
@lru_cache(256)
def _cut(shape: tuple[tuple[str, Any], ...], order: tuple[str, ...], descending: bool) -> Query:
    rows = table("page_", *(column(name, kind) for name, kind in shape))
    # Postgres knows the length of a large value without fetching it.
    lengths = [
        func.coalesce(func.octet_length(each), _ZERO)
        for each in rows.c
        if isinstance(each.type, Text | LargeBinary)
    ]
    in_order = _sorted([rows.c[name] for name in order], descending)
    weighed = select(
        rows,
        func.count().over().label("found_"),
        func.row_number().over(order_by=in_order).label("place_"),
        func.sum(reduce(operator.add, lengths, _ZERO)).over(order_by=in_order).label("bytes_"),
    ).subquery()
    fits = (weighed.c.place_ == 1) | (weighed.c.bytes_ <= MAX_PAGE_BYTES)
    return select(weighed).where(fits).order_by(weighed.c.place_)


def _sorted(order: Order, descending: bool) -> list[ColumnElement[Any]]:
    return [each.desc() if descending else each for each in order]


@dataclass(slots=True)
class _Keys:
    """Positions in one list."""

    order: Order
    descending: bool
    request: Any

    def after(self, position: Sequence[Any]) -> list[ColumnElement[bool]]:
        strict, loose = (
            (operator.lt, operator.le) if self.descending else (operator.gt, operator.ge)
        )
        return self._compared(position, strict, loose)

    def up_to(self, position: Sequence[Any]) -> list[ColumnElement[bool]]:
        loose = operator.ge if self.descending else operator.le
        return self._compared(position, loose, loose)

    def _compared(self, position: Sequence[Any], whole: Any, part: Any) -> list[Any]:
        values = [literal(value) for value in position]
        conditions = [whole(tuple_(*self.order), tuple_(*values))]
        # No index serves a comparison that spans two tables, so the first one's part is repeated.
        source = getattr(self.order[0], "table", None)
        first = list(takewhile(lambda each: getattr(each, "table", None) is source, self.order))
        if source is not None and len(first) < len(self.order):
            conditions.append(part(tuple_(*first), tuple_(*values[: len(first)])))
        return conditions

    def token(self, position: Sequence[Any], still_to_skip: int = 0) -> str:
        text = json.dumps([self._fingerprint(), still_to_skip, *position], default=str)
        return base64.urlsafe_b64encode(text.encode()).decode()

    def read_token(self, token: str) -> tuple[int, list[Any]]:
        try:
            fingerprint, skip, *values = json.loads(base64.urlsafe_b64decode(token))
            if fingerprint == self._fingerprint() and 0 <= skip <= MAX_SKIP:
                kinds = [each.type.python_type for each in self.order]
                return int(skip), [_read_value(*pair) for pair in zip(kinds, values, strict=True)]
        except (ValueError, TypeError, OverflowError, RecursionError):
            pass
        message = "page_token is not one that this list gave with these filters and this order."
        raise Refusal("INVALID_ARGUMENT", message, reason=Reason.BAD_PAGE_TOKEN, field="page_token")

    def _fingerprint(self) -> int:
        filters = type(self.request)()
        filters.CopyFrom(self.request)
        for name in _PAGING_FIELDS.intersection(filters.DESCRIPTOR.fields_by_name):
            filters.ClearField(name)
        name = filters.DESCRIPTOR.name.encode()
        return zlib.crc32(name + filters.SerializeToString(deterministic=True))


def _read_value(kind: type, value: Any) -> Any:
    # Encoding refuses a lone surrogate, which JSON can hold and Postgres cannot.
    text = str(value).encode().decode()
    return datetime.fromisoformat(text) if kind is datetime else kind(text)
