"""Keeps secrets out of what user code prints and reports."""

import json

MASK = b"***"


class Masker:
    def __init__(self) -> None:
        self._secrets: set[bytes] = set()
        # The end of the stream so far, which may turn out to begin a secret.
        self._held = b""
        # How much of that lies under a mask that is already written.
        self._covered = 0

    def add(self, secret: str) -> None:
        # A secret with quotes or line breaks is spelled otherwise inside a printed dict.
        for spelling in (secret, repr(secret)[1:-1], json.dumps(secret)[1:-1]):
            if spelling.strip():
                self._secrets.add(spelling.encode())

    def share_secrets(self, other: "Masker") -> None:
        """From here on, both know all that either is told."""
        other._secrets |= self._secrets
        self._secrets = other._secrets

    @property
    def secret_count(self) -> int:
        return len(self._secrets)

    def has_secrets(self) -> bool:
        return bool(self._secrets)

    def feed(self, data: bytes) -> bytes:
        """The next part of a stream, masked. Some of it may be held back until the next call."""
        if not self._secrets:
            return data
        data = self._held + data
        hold_from = min(_start_of_partial(data, secret) for secret in self._secrets)
        masked, done = self._mask(data, self._covered, hold_from)
        self._held, self._covered = data[hold_from:], done - hold_from
        return masked

    def flush(self) -> bytes:
        """What was held back, at the end of the stream."""
        held, covered = self._held, self._covered
        self._held, self._covered = b"", 0
        return self._mask(held, covered, len(held))[0] if held else b""

    def finds_any(self, data: bytes) -> bool:
        return any(secret in data for secret in self._secrets)

    def mask_text(self, text: str) -> str:
        if not self._secrets:
            return text
        data = text.encode(errors="replace")
        return self._mask(data, 0, len(data))[0].decode()

    def mask_json(self, text: str) -> str:
        """Mask each value by itself, so that the whole stays JSON. Empty if it is not JSON."""
        if not self._secrets:
            return text
        try:
            return json.dumps(self._mask_value(json.loads(text)))
        except (ValueError, RecursionError):
            return ""

    def _mask_value(self, value: object) -> object:
        if isinstance(value, dict):
            return {self.mask_text(key): self._mask_value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._mask_value(item) for item in value]
        text = value if isinstance(value, str) else json.dumps(value)
        return value if (masked := self.mask_text(text)) == text else masked

    def _mask(self, data: bytes, done: int, until: int) -> tuple[bytes, int]:
        """Mask from `done` to `until`, or to the end of a secret that spans it; and that place."""
        parts: list[bytes] = []
        for start, end in sorted(self._find(data)):
            if start >= until:
                break
            if start >= done:
                parts += (data[done:start], MASK)
            done = max(done, end)
        parts.append(data[done:until])
        return b"".join(parts), max(done, until)

    def _find(self, data: bytes) -> list[tuple[int, int]]:
        spans = []
        for secret in self._secrets:
            start = -1
            while (start := data.find(secret, start + 1)) >= 0:
                spans.append((start, start + len(secret)))
        return spans


def _start_of_partial(data: bytes, secret: bytes) -> int:
    """Where the longest end of `data` starts that is a beginning of `secret`."""
    start = max(len(data) - len(secret), -1)
    while (start := data.find(secret[:1], start + 1)) >= 0:
        if secret.startswith(data[start:]):
            return start
    return len(data)
