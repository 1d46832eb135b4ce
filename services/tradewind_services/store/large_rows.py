"""Moves megabytes in binary. As a parameter or a result, each byte would be spelled as two."""

import io
import struct
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from psycopg2.extensions import encodings
from sqlalchemy import BigInteger, Column, Connection, Select, Table, text

from tradewind.limits import KIB

LARGE_BYTES = 256 * KIB
# The default, pglz, takes longer than all the rest of a write. Postgres 13 has no other.
_COMPRESS_QUICKLY = text(
    "SELECT set_config(name, 'lz4', true) FROM pg_settings"
    " WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
)
_HEADER, _TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


def insert_large(connection: Connection, table: Table, row: Mapping[str, Any]) -> None:
    connection.execute(_COMPRESS_QUICKLY)
    driver: Any = connection.connection.driver_connection
    parts = [_HEADER, struct.pack("!h", len(row))]
    for name, value in row.items():
        field = _in_binary(table.c[name], value, encodings[driver.encoding])
        parts += struct.pack("!i", len(field)), field
    statement = f"COPY {table.name} ({', '.join(row)}) FROM STDIN (FORMAT binary)"
    with driver.cursor() as cursor:
        cursor.copy_expert(statement, io.BytesIO(b"".join([*parts, _TRAILER])), LARGE_BYTES)


def select_large(connection: Connection, query: Select[bytes]) -> bytes | None:
    """The one value that the query gives, if any."""
    driver: Any = connection.connection.driver_connection
    compiled, output = query.compile(connection), io.BytesIO()
    with driver.cursor() as cursor:
        selection = cursor.mogrify(str(compiled), compiled.params)
        cursor.copy_expert(b"COPY (%b) TO STDOUT (FORMAT binary)" % selection, output)
    # The number of fields and the length of the first come before it.
    return bytes(output.getbuffer()[len(_HEADER) + 6 : -len(_TRAILER)]) or None


def _in_binary(column: Column[Any], value: object, encoding: str) -> bytes:
    match value:
        case bytes():
            return value
        case str():
            return value.encode(encoding)
        case bool():
            return struct.pack("?", value)
        case datetime():
            return struct.pack("!q", (value - _EPOCH) // timedelta(microseconds=1))
    return struct.pack("!q" if isinstance(column.type, BigInteger) else "!i", value)
