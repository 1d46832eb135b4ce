"""The Go, Java and TypeScript clients, each behind a small program that obeys commands.

A command is a line of five words with tabs between. Its answer is "ok" and the results, or "error",
the code's number, the reason, the field and the message.

    connect  ADDRESS TOKEN CA_FILE RETRY_MS
    trigger  DAG CONF REQUEST_ID     the run's id, the number of its state, and its conf
    run      DAG CONF RUN_ID         the same, after waiting for it
    list     DAG PAGE_SIZE SKIP      each page's run ids, with spaces between
    log      DAG RUN TASK            the log to its end, in hexadecimal
    time     trigger|page DAG COUNT  each call's nanoseconds
"""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from google.rpc.code_pb2 import Code

LANGUAGES = ("go", "java", "typescript")
_BUILD = Path(__file__).resolve().parents[2] / "scripts" / "build_client"


@dataclass
class DriverError(Exception):
    """What the client's own type of error held."""

    code: str
    reason: str
    field: str
    message: str


@dataclass
class Driver:
    commands: IO[str]
    answers: IO[str]

    def connect(
        self, address: str, token: str, ca_file: Path | str = "", retry_ms: int = 10_000
    ) -> None:
        self.ask("connect", address, token, ca_file, retry_ms)

    def ask(self, *words: object) -> list[str]:
        self.tell(*words)
        return self.answer()

    def tell(self, *words: object) -> None:
        print(*words, *[""] * (5 - len(words)), sep="\t", file=self.commands, flush=True)

    def answer(self) -> list[str]:
        outcome, *results = self.answers.readline().rstrip("\n").split("\t")
        if outcome == "error":
            raise DriverError(Code.Name(int(results[0])), *results[1:4])
        if outcome != "ok":
            raise RuntimeError(f"The driver has failed: {outcome}")
        return results


def build(language: str) -> Path:
    """The folder that holds its `driver`, and its README's `example`."""
    built = subprocess.run([_BUILD, language], stdout=subprocess.PIPE, text=True, check=True)
    return Path(built.stdout.strip())


@contextmanager
def drive(folder: Path) -> Iterator[Driver]:
    pipe = subprocess.PIPE
    with subprocess.Popen([folder / "driver"], stdin=pipe, stdout=pipe, encoding="utf-8") as child:
        assert child.stdin and child.stdout
        try:
            yield Driver(child.stdin, child.stdout)
        finally:
            child.kill()
