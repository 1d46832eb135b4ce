"""`python -m loadtests`: the command line. See README.md."""

import ast
import runpy
import sys
from pathlib import Path

import typer

from loadtests.bench.command import bench, peers
from loadtests.bench.workloads import WORKLOADS
from loadtests.load.commands import clean, compare, run, soak
from tradewind.cli.options import command_group

_NAME = "python -m loadtests"


def _add_program(group: typer.Typer, word: str, file: Path) -> None:
    source = file.read_text()
    if 'if __name__ == "__main__":' not in source:
        return

    def start(context: typer.Context) -> None:
        sys.argv[1:] = context.args
        runpy.run_module(f"loadtests.{word}s.{file.stem}", run_name="__main__", alter_sys=True)

    group.command(
        file.stem,
        help=ast.get_docstring(ast.parse(source)),
        # A program with options explains them itself.
        add_help_option="typer" not in source,
        context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    )(start)


def _programs(word: str, summary: str) -> typer.Typer:
    """A package's programs, each imported only when run: some need libraries that may be absent."""
    group = command_group(summary)
    for file in sorted(Path(__file__).with_name(f"{word}s").glob("*.py")):
        _add_program(group, word, file)
    return group


app = command_group("Put load on Tradewind, check what ran, and report how fast it was.")
for command in (run, soak, compare, clean, bench, peers):
    app.command()(command)
app.add_typer(_programs("drill", "Check the guarantees under faults."), name="drill")
app.add_typer(_programs("feature", "Time one feature."), name="feature")


def _with_default_command(words: list[str]) -> list[str]:
    if not words or words[0] in WORKLOADS or (words[0].startswith("--") and words[0] != "--help"):
        return ["bench", *words]
    return words


if __name__ == "__main__":
    app(_with_default_command(sys.argv[1:]), prog_name=_NAME)
