"""Finding lines in a piece of a log. No pattern is the caller's, so each takes linear time."""

import re
from collections.abc import Iterator

from tradewind.v1 import log_service_pb2 as pb

_LEVEL_WORDS = {
    b"DEBUG": pb.LOG_LEVEL_UNSPECIFIED,
    b"INFO": pb.LOG_LEVEL_INFO,
    b"WARN": pb.LOG_LEVEL_WARNING,
    b"WARNING": pb.LOG_LEVEL_WARNING,
    b"ERROR": pb.LOG_LEVEL_ERROR,
    b"CRITICAL": pb.LOG_LEVEL_ERROR,
    b"FATAL": pb.LOG_LEVEL_ERROR,
}
# A colour code may stand right before the word.
_LEVEL = re.compile(rb"(?:\b|(?<=\dm))(%b)\b" % b"|".join(_LEVEL_WORDS))
# A line's level is the first such word that lies within this many bytes of its start.
_HEAD = 80
_BEFORE_MATCH, _EXCERPT = 120, 400
_FAILURE = b"] ERROR The task failed\n"


class LineFinder:
    def __init__(self, text: str, level: pb.LogLevel.ValueType) -> None:
        self._level, self._folds_case = level, bool(text)
        if text:
            self._patterns = [re.compile(b"".join(map(_in_either_case, text)))]
        else:
            # Each apart, since a literal is found many times faster than one of several.
            words = (word for word, its_level in _LEVEL_WORDS.items() if its_level >= level)
            self._patterns = [re.compile(word) for word in words if word != b"WARNING"]

    def find(self, piece: bytes) -> Iterator[tuple[int, int, int]]:
        """For each line that matches: where it starts, where the match does, and where it ends."""
        searched = piece.lower() if self._folds_case else piece
        ahead = {
            pattern: found for pattern in self._patterns if (found := pattern.search(searched))
        }
        while ahead:
            at = min(found.start() for found in ahead.values())
            start, end = piece.rfind(b"\n", 0, at) + 1, piece.find(b"\n", at) + 1 or len(piece)
            if not self._level or _level_of(piece[start : min(end, start + _HEAD)]) >= self._level:
                yield start, at, end
            ahead = {
                pattern: following
                for pattern, found in ahead.items()
                if (following := found if found.start() >= end else pattern.search(searched, end))
            }


def excerpt(piece: bytes, start: int, at: int, end: int) -> str:
    first = start if end - start <= _EXCERPT else max(start, at - _BEFORE_MATCH)
    return piece[first : min(end, first + _EXCERPT)].decode(errors="ignore").rstrip("\r\n")


def place_of_error(piece: bytes) -> int | None:
    """The task's own failure comes first: callbacks that run after it may log errors too."""
    if (at := piece.rfind(_FAILURE)) >= 0:
        return piece.rfind(b"\n", 0, at) + 1
    return max(
        (start for start, *_ in LineFinder("", pb.LOG_LEVEL_ERROR).find(piece)), default=None
    )


def _level_of(head: bytes) -> int:
    return _LEVEL_WORDS[found[1]] if (found := _LEVEL.search(head)) else pb.LOG_LEVEL_UNSPECIFIED


def _in_either_case(character: str) -> bytes:
    """For a piece whose ASCII letters are in lower case."""
    forms = {form.encode().lower() for form in (character, character.lower(), character.upper())}
    pattern = b"|".join(map(re.escape, sorted(forms)))
    return pattern if len(forms) == 1 else b"(?:%b)" % pattern
