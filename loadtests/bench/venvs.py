"""The peers' virtual environments."""

import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

from uv import find_uv_bin

from loadtests.errors import LoadTestError
from tradewind.cli.output import notice

REQUIREMENTS = {
    # The fastest of 2.11.2, 3.3.2 and 3.4.1 on these workloads.
    "airflow": ["apache-airflow[postgres]==3.3.2"],
    "dagster": ["dagster~=1.13.0", "dagster-postgres", "sqlalchemy<2.1"],
    "dbos": ["dbos~=3.9.0"],
    "prefect": ["prefect~=3.10.0"],
}


def version_in(venv: Path, package: str) -> str:
    folders = [str(folder) for folder in venv.glob("lib/python*/site-packages")]
    for found in distributions(name=package, path=folders):
        return found.version
    raise LoadTestError(f"{venv} is not a virtual environment that holds {package}.")


def provide(folder: Path, peer: str) -> Path:
    """The peer's environment in the folder, installed from PyPI unless it is there."""
    venv = folder.absolute() / peer
    if venv.exists():
        return venv
    notice(f"Installing {peer} into {venv}.")
    uv, python = [find_uv_bin(), "--quiet", "--no-config"], str(venv / "bin" / "python")
    install = [*uv, "pip", "install", "--compile-bytecode", "--python", python]
    is_whole = False
    try:
        subprocess.run([*uv, "venv", "--python", sys.executable, str(venv)], check=True)
        subprocess.run([*install, *REQUIREMENTS[peer]], check=True)
        is_whole = True
    except subprocess.CalledProcessError:
        raise LoadTestError(f"Could not install {peer}. The cause is above.") from None
    finally:
        if not is_whole:
            shutil.rmtree(venv, ignore_errors=True)
    return venv
