"""A task's fields after rendering, as the text that is stored with its attempt."""

import json
import math
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from tradewind.sdk.configuration import conf
from tradewind.sdk.secrets_masking import redact
from tradewind.sdk.task import Task


def rendered_fields_json(task: Task) -> str:
    longest = conf.getint("core", "max_templated_field_length")
    fields = {}
    for name in task.template_fields:
        # Masked before it is cut short, or half a secret could stay.
        value = redact(_Sample(longest).of(getattr(task, name)), name)
        text = value if isinstance(value, str) else json.dumps(value)
        fields[name] = value if len(text) <= longest else f"{text[:longest]}... (cut short)"
    return json.dumps(fields)


class _Sample:
    """Enough of a value to show. It may be a whole XCom, or one that is not fetched yet."""

    def __init__(self, most_items: int) -> None:
        self._room = self._longest = most_items

    def _has_room(self, _: object) -> bool:
        self._room -= 1
        return self._room >= 0

    def of(self, value: Any) -> Any:
        if isinstance(value, str) and len(value) > self._longest:
            return redact(value)[: self._longest + 1]
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, dict):
            return {str(k): self.of(v) for k, v in takewhile(self._has_room, value.items())}
        if isinstance(value, list | tuple | set):
            return [self.of(item) for item in takewhile(self._has_room, value)]
        return f"<{type(value).__name__}>" if isinstance(value, Sequence) else str(value)
