"""Wording that messages share."""

from collections.abc import Collection
from itertools import islice


def name_some(names: Collection[str], most: int = 10) -> str:
    """As in "a, b and 3 more"."""
    rest = len(names) - most
    return ", ".join(islice(names, most)) + (f" and {rest:,} more" if rest > 0 else "")
