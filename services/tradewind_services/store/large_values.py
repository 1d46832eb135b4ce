"""Moves megabytes to and from Postgres as they are.

As a parameter or a result, each byte would be spelled as two, and scanned several times over.
"""

from sqlalchemy import text

from tradewind.limits import KIB

LARGE_BYTES = 256 * KIB
# The default, pglz, takes longer than all the rest of a write. Postgres 13 has no other.
_COMPRESS_QUICKLY = text(
    "SELECT set_config(name, 'lz4', true) FROM pg_settings"
    " WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
)
