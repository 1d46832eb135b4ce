"""`python -m loadtests.demo`."""

import secrets
import signal
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from loadtests.demo import screenshots
from loadtests.demo.browser import chromium
from loadtests.demo.deployment import USERS, Demo, run_demo
from loadtests.demo.scale import Size, enlarge
from tradewind.cli.options import command_group
from tradewind.owner_link import new_link

Folder = Annotated[Path, typer.Argument(resolve_path=True, help="Where the demo keeps everything.")]

app = command_group("A standalone full of DAGs and history.")


@app.command()
def serve(
    folder: Folder,
    scale: Annotated[bool, typer.Option(help="Add 5,000 DAGs and other large things.")] = False,
) -> None:
    """Run it until Ctrl-C. The first start in a folder makes the history."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(KeyboardInterrupt), run_demo(folder) as demo:
        if scale:
            enlarge(demo, Size())
        password = secrets.token_urlsafe(12)
        for username in USERS:
            demo.set_password(username, password)
        print(f"Ready: {new_link(demo.url, demo.state.owner_link_key)}")
        print(f"Or sign in as {', '.join(USERS)}, with the password {password}")
        print(f"For commands: export TRADEWIND_HOME={demo.home}", flush=True)
        signal.pause()


@app.command()
def shoot(
    folder: Folder,
    addresses: Annotated[list[str], typer.Argument(help="As in /dags/D/runs/latest/tasks/T.")],
    out: Annotated[Path, typer.Option(help="A folder, or one .png to tile them into.")],
    themes: str = "light,dark",
    widths: str = "1440,390",
    user: str = "admin",
    click: Annotated[list[str] | None, typer.Option(help="A selector to click first.")] = None,
) -> None:
    """Take screenshots of the demo that is running in the folder."""
    sizes = [int(each) for each in widths.split(",")]
    with closing(Demo(folder)) as demo, chromium() as browser:
        taken = screenshots.take(
            browser, demo, user, addresses, themes.split(","), sizes, click or []
        )
        if out.suffix == ".png":
            screenshots.tile(browser, list(taken), out)
            return
        out.mkdir(parents=True, exist_ok=True)
        for name, _, png in taken:
            (file := out / f"{name}.png").write_bytes(png)
            print(file)


if __name__ == "__main__":
    app(prog_name="python -m loadtests.demo")
