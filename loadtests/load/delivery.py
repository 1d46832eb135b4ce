"""How DAG files get to the parser: through a folder that it reads, or a branch that it fetches."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from google.protobuf.duration_pb2 import Duration

from loadtests.errors import LoadTestError
from loadtests.rig.standalone import clean_environment
from tradewind.v1.bundle_service_pb2 import Bundle, GitSource


class Delivery(Protocol):
    def source(self, name: str) -> Bundle:
        """A bundle with nothing set but where its files are."""

    def put(self, name: str, files: Mapping[str, str]) -> None: ...

    def remove(self, name: str) -> None: ...


def _write(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        # The parser must not see half a file.
        draft = folder / f"{name}.part"
        draft.write_text(text)
        draft.chmod(0o644)
        draft.replace(folder / name)


@dataclass(frozen=True)
class Folder:
    """The files go into a new folder inside it."""

    parent: Path

    def source(self, name: str) -> Bundle:
        return Bundle(folder=str(self.parent / name))

    def put(self, name: str, files: Mapping[str, str]) -> None:
        try:
            (self.parent / name).mkdir(exist_ok=True)
            # The parser is another user.
            (self.parent / name).chmod(0o755)
            _write(self.parent / name, files)
        except OSError as error:
            raise LoadTestError(f"Cannot write the DAG files: {error}") from None

    def remove(self, name: str) -> None:
        if (self.parent / name).exists():
            shutil.rmtree(self.parent / name)


@dataclass(frozen=True)
class Branch:
    """The files go onto a new branch, which shares no history with the others."""

    url: str
    conn_id: str = ""

    def source(self, name: str) -> Bundle:
        return Bundle(
            git=GitSource(url=self.url, ref=name, conn_id=self.conn_id, interval=Duration())
        )

    def put(self, name: str, files: Mapping[str, str]) -> None:
        with tempfile.TemporaryDirectory(prefix="tradewind-loadtest-") as scratch:
            _write(Path(scratch), files)
            _git(scratch, "init")
            _git(scratch, "add", "--force", ".")
            author = ["-c", "user.name=Tradewind load test", "-c", "user.email=loadtest@invalid"]
            _git(scratch, *author, "commit", "--message", "Add a load test's DAGs")
            _git(scratch, "push", "--", self.url, f"+HEAD:refs/heads/{name}")

    def remove(self, name: str) -> None:
        with tempfile.TemporaryDirectory(prefix="tradewind-loadtest-") as scratch:
            _git(scratch, "init")
            if _git(scratch, "ls-remote", "--", self.url, f"refs/heads/{name}"):
                _git(scratch, "push", "--", self.url, f":refs/heads/{name}")


def _git(folder: str, *words: str) -> str:
    # In a hook or a rebase, these would lead it to the caller's own repository.
    elsewhere = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
    try:
        done = subprocess.run(
            ["git", *words],
            cwd=folder,
            env=clean_environment(*elsewhere),
            capture_output=True,
            text=True,
        )
    except FileNotFoundError:
        raise LoadTestError("git is not on the PATH.") from None
    if done.returncode:
        raise LoadTestError(f"git failed: {done.stderr.strip()}")
    return done.stdout
