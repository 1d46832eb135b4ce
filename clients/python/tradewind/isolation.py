"""Whether an attempt has a process to itself."""

from enum import StrEnum, auto


class Isolation(StrEnum):
    FRESH = auto()
    REUSE = auto()
