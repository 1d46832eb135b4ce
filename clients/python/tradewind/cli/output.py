"""Results go to standard output, as a table or as data; everything else goes to standard error."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NoReturn

import typer

from tradewind.phrases import name_some

Record = Mapping[str, Any]

FAILURE = 1
WRONG_USAGE = 2

# Control characters but for tab and newline, and those that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STATE_STYLES = {
    "success": "green",
    "running": "cyan",
    "failed": "bold red",
    "lost": "bold red",
    "upstream_failed": "red",
    "up_for_retry": "yellow",
    "skipped": "magenta",
}
_DAGS_NAMED = 3
_PROSE_COLUMNS = ("reason", "description", "value", "details", "downstream_task_ids")
_LEAST_PROSE_WIDTH = 32
# In a pipe nothing is wrapped, so that a row stays on one line for grep.
_PIPE_WIDTH = 100_000


class Format(StrEnum):
    TABLE = "table"
    PLAIN = "plain"
    JSON = "json"
    YAML = "yaml"

    @property
    def is_data(self) -> bool:
        return self in (Format.JSON, Format.YAML)


def printable(text: str) -> str:
    """Users' text must not drive the terminal, so what would is shown as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(message: str) -> None:
    print(printable(message), flush=True)


def notice(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def fail(message: object, status: int = FAILURE) -> NoReturn:
    notice(f"Error: {message}")
    raise typer.Exit(status)


def confirm(question: str) -> None:
    print(printable(f"{question} [y/N] "), end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):
        notice("")
    if answer.strip().lower() not in ("y", "yes"):
        fail("Nothing was changed." + ("" if answer else " Give --yes to go ahead unasked."))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def warn_about_dags(warnings: Mapping[str, Iterable[str]]) -> None:
    """Each different warning once, since a plugin's or a policy's is on every DAG."""
    affected: dict[str, list[str]] = {}
    for dag_id, texts in warnings.items():
        for text in texts:
            affected.setdefault(text, []).append(dag_id)
    for text, dag_ids in affected.items():
        notice(f"Warning: {name_some(dag_ids, _DAGS_NAMED)}: {text}")


def print_data(data: object, output: Format) -> None:
    if output is Format.YAML:
        import yaml

        print(yaml.safe_dump(data, sort_keys=False), end="", flush=True)
    else:
        print(json.dumps(data, indent=2 if sys.stdout.isatty() else None), flush=True)


def print_outcome(data: object, message: str, output: Format) -> None:
    """What a change did: in words, or as data."""
    if output.is_data:
        print_data(data, output)
    else:
        say(message)


def print_records(
    records: Sequence[Record], columns: Sequence[str], output: Format, if_empty: str
) -> None:
    """Data has every field. A table has those of `columns` in which some row has a value."""
    if output.is_data:
        print_data(records, output)
    elif not records:
        notice(if_empty)
    else:
        used = [name for name in columns if any(_cell(row.get(name)) for row in records)]
        _print_table(used, ([row.get(name) for name in used] for row in records), output)


def print_record(record: Record, output: Format) -> None:
    if output.is_data:
        print_data(record, output)
    else:
        _print_table(["field", "value"], (row for row in record.items() if _cell(row[1])), output)


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case list():
            return ", ".join(map(_cell, value))
        case dict():
            return printable(json.dumps(value, ensure_ascii=False)) if value else ""
    return printable(str(value))


def _print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], output: Format) -> None:
    if output is Format.PLAIN:
        for row in (columns, *rows):
            print("\t".join(re.sub(r"\s", " ", _cell(value)) for value in row))
        return

    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    styles = [_STATE_STYLES if name in ("state", "outcome") else {} for name in columns]
    table = Table(*columns, box=None, pad_edge=False, header_style="bold")
    needed = [len(name) for name in columns]
    for row in rows:
        cells = zip(map(_cell, row), styles, strict=True)
        texts = [Text(text, style.get(text, "")) for text, style in cells]
        needed = [max(width, text.cell_len) for width, text in zip(needed, texts, strict=True)]
        table.add_row(*texts)
    # Only prose is wrapped. An id stays whole, to be copied, even if the row is then too wide.
    for index, column in enumerate(table.columns):
        column.overflow = "fold"
        column.no_wrap = columns[index] not in _PROSE_COLUMNS
        if not column.no_wrap:
            needed[index] = min(needed[index], _LEAST_PROSE_WIDTH)
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH
    console = Console(width=max(room, sum(needed) + 2 * len(columns)))
    with console.capture() as drawn:
        console.print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()), flush=True)
