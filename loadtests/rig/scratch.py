"""The folder in which a test works, and its DAG files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_folder(purpose: str = "loadtest") -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=f"tradewind-{purpose}-") as name:
        yield Path(name)


def write_dag_file(folder: Path, name: str, text: str) -> Path:
    """Put it in `dags` in the folder, and return that DAG folder."""
    dags = folder / "dags"
    dags.mkdir(exist_ok=True)
    (dags / name).write_text(text)
    return dags
