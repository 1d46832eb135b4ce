"""Tradewind as users get it: installed outside the checkout, from a wheel and from git."""

import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest

from tests.standalone.running import Standalone

ROOT = Path(__file__).parents[2]
SYSTEM_PYTHON = "/usr/bin/python3"

# Installing may have to download every dependency.
pytestmark = pytest.mark.timeout(900)


def uv(*arguments):
    subprocess.run([Path(sys.executable).with_name("uv"), "--quiet", *arguments], check=True)


def system_python_will_do():
    check = "import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))"
    return Path(SYSTEM_PYTHON).exists() and subprocess.call([SYSTEM_PYTHON, "-c", check]) == 0


@pytest.fixture(scope="module")
def outside():
    """A folder that every user can reach, as pytest's own are not."""
    with tempfile.TemporaryDirectory(prefix="tradewind-install-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def wheel(outside):
    uv("build", "--wheel", "--out-dir", outside, ROOT)
    return next(outside.glob("*.whl"))


def install(venv, requirement):
    # The tests' own Python may lie in a home folder that is closed to other users.
    uv("venv", "--python", SYSTEM_PYTHON if system_python_will_do() else sys.executable, venv)
    uv("pip", "install", "--compile-bytecode", "--python", venv, requirement)
    return venv / "bin" / "tradewind"


@pytest.fixture(scope="module")
def from_wheel(outside, wheel):
    return install(outside / "from-wheel", wheel)


def assert_runs_a_dag(standalone):
    with standalone:
        shutil.copy(ROOT / "examples" / "hello.py", standalone.dags)
        standalone.start()
        standalone.wait_for_dags("hello")
        report = standalone.json("dags", "trigger", "hello", "--wait")
        with urlopen(f"{standalone.json('status')['http_url']}/static/app/index.html") as page:
            assert b'<div id="root">' in page.read()
    assert report["tasks"][0]["return_value"] == "Hello, world!"


def test_the_wheel_has_no_airflow_package(wheel):
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {top for top in tops if "dist-info" not in top} == {"tradewind", "tradewind_services"}


def test_the_wheel_has_the_built_ui_and_the_licences_of_what_that_bundles(wheel):
    built = zipfile.Path(wheel, "tradewind_services/api/web/built/")
    linked = re.findall(r'"/static/app/(.+?)"', (built / "index.html").read_text())
    assert linked and all((built / name).exists() for name in linked)
    notices = (built / "licenses.txt").read_text()
    for name in ("react-dom", "d3-dag", "@fontsource-variable/inter"):
        assert f"## {name} " in notices


def test_it_runs_from_a_wheel(from_wheel, tmp_path):
    assert_runs_a_dag(Standalone(tmp_path, from_wheel))


@pytest.mark.skipif(os.geteuid() != 0, reason="The test above was an ordinary user's.")
def test_it_runs_as_an_ordinary_user(from_wheel, outside):
    if not system_python_will_do():
        pytest.skip(f"{SYSTEM_PYTHON} is not a supported Python.")
    user, folder = pwd.getpwnam("nobody"), outside / "ordinary"
    folder.mkdir()
    os.chown(folder, user.pw_uid, user.pw_gid)
    identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    assert_runs_a_dag(Standalone(folder, from_wheel, **identity))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="This is not a git checkout.")
def test_it_runs_from_a_git_url(outside, tmp_path):
    assert_runs_a_dag(Standalone(tmp_path, install(outside / "from-git", f"git+{ROOT.as_uri()}")))


def test_the_lock_names_only_the_public_index():
    packages = tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    assert {package["source"].get("registry") for package in packages} == {
        "https://pypi.org/simple",
        None,
    }
    urls = [wheel["url"] for package in packages for wheel in package.get("wheels", [])]
    assert {urlsplit(url).hostname for url in urls} == {"files.pythonhosted.org"}


def test_the_uis_lock_names_no_registry():
    assert '"resolved"' not in (ROOT / "ui/package-lock.json").read_text()
