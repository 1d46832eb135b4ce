"""Time the web UI in Chromium: until each view is usable, and until it shows a change of state."""

import json
import random
import re
import secrets
import statistics
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Protocol
from urllib.parse import quote

import typer
from playwright.sync_api import Browser, Page
from playwright.sync_api import Error as BrowserError

from loadtests.bench.on_airflow import Airflow
from loadtests.demo import views
from loadtests.demo.browser import PATIENCE_MS, blank_page, chromium, new_page
from loadtests.demo.deployment import Demo, run_demo
from loadtests.demo.in_airflow import large_airflow
from loadtests.demo.scale import Size, enlarge
from loadtests.demo.views import View
from loadtests.errors import LoadTestError
from loadtests.rig.programs import wait_for
from tradewind.cli.options import Output, command_group
from tradewind.cli.output import Format, fail, notice, print_records

app = command_group("Time the web UI.")

_SIZE_FOR_BOTH = Size(dags=500, tasks=500, runs=10_000, log_mb=5)
# It looks before each frame, and gives the time once that frame has been painted.
_WATCH = """
window.whenSign = ([selector, text], isWanted, busy) => new Promise((resolve) => {
  const look = () => {
    const isThere = [...document.querySelectorAll(selector)].some(
      (each) => !text || each.textContent.includes(text),
    );
    if (isThere !== isWanted || (busy && document.querySelector(busy))) requestAnimationFrame(look);
    else setTimeout(() => resolve(performance.now()));
  };
  requestAnimationFrame(look);
});
"""
_AWAIT = f"""() => Promise.race([
  window.moment, new Promise((_, reject) => setTimeout(reject, {PATIENCE_MS}, new Error("late")))
])"""


class Subject(Protocol):
    # What is on a page only while it loads.
    busy: str
    wide_run: str

    def new_page(self) -> Page: ...

    def trigger(self, run_id: str, conf: dict[str, str]) -> None: ...

    def ended_at(self, run_id: str, *, of_task: bool) -> datetime: ...


class _Tradewind:
    busy = "[aria-busy=true]"

    def __init__(self, browser: Browser, demo: Demo) -> None:
        self._browser, self._demo = browser, demo
        self.wide_run = demo.latest_run("wide").run_id

    def new_page(self) -> Page:
        return new_page(self._browser, self._demo, "admin")

    def trigger(self, run_id: str, conf: dict[str, str]) -> None:
        self._demo.client.trigger("gated", run_id=run_id, conf=conf)

    def ended_at(self, run_id: str, *, of_task: bool) -> datetime:
        run = self._demo.client.wait("gated", run_id)
        ended = self._demo.client.get_task_instance("gated", run_id, "wait") if of_task else run
        return ended.ended_at.ToDatetime(UTC)


class _Airflow:
    busy = ""

    def __init__(self, browser: Browser, airflow: Airflow) -> None:
        self._browser, self._airflow = browser, airflow
        self.wide_run = airflow.sql("SELECT max(run_id) FROM dag_run WHERE dag_id = 'wide'")
        self._api = blank_page(browser, airflow.url).context
        self._token = self._api.request.get("/auth/token").json()["access_token"]

    def new_page(self) -> Page:
        page = blank_page(self._browser, self._airflow.url)
        page.context.add_cookies(
            [{"name": "_token", "value": self._token, "url": self._airflow.url}]
        )
        return page

    def trigger(self, run_id: str, conf: dict[str, str]) -> None:
        self._api.request.post(
            "/api/v2/dags/gated/dagRuns",
            data={"dag_run_id": run_id, "logical_date": None, "conf": conf},
            headers={"Authorization": f"Bearer {self._token}"},
            fail_on_status_code=True,
        )
        running = "SELECT count(*) FROM task_instance WHERE run_id = %(id)s AND state = 'running'"
        wait_for(lambda: self._airflow.sql(running, id=run_id), PATIENCE_MS / 1000)

    def ended_at(self, run_id: str, *, of_task: bool) -> datetime:
        table = "task_instance" if of_task else "dag_run"
        ended: datetime = self._airflow.sql(
            f"SELECT end_date FROM {table} WHERE run_id = %(id)s", id=run_id
        )
        return ended


@contextmanager
def _opened(subject: Subject, view: View, run_id: str = "") -> Iterator[tuple[Page, float]]:
    """In a browser with an empty cache. Gives the milliseconds from navigation until usable."""
    page = subject.new_page()
    address = view.address.format(wide_run=quote(subject.wide_run, ""), run=run_id)
    page.add_init_script(
        f"{_WATCH} window.moment = whenSign(...{json.dumps([view.sign, True, subject.busy])});"
        f"localStorage.default_dag_view = '{json.dumps(view.panel)}';"
    )
    try:
        page.goto(address, wait_until="commit")
        yield page, page.evaluate(_AWAIT)
    except BrowserError as error:
        raise LoadTestError(
            f"{address} did not show {view.sign} in time: {error.message}"
        ) from None
    finally:
        page.context.close()


def _load_ms(subject: Subject, _: str, view: View) -> float:
    with _opened(subject, view) as (_page, taken):
        return taken


def _change_ms(subject: Subject, name: str, view: View) -> float:
    """From the end of a real task, or of its run, as the engine recorded it."""
    with tempfile.TemporaryDirectory() as folder:
        run_id, gate = secrets.token_hex(4), Path(folder, "open")
        subject.trigger(run_id, {"file": str(gate)})
        try:
            with _opened(subject, view, run_id) as (page, _):
                # A change finds a page at rest, and at any moment between two of its refreshes.
                page.wait_for_timeout(random.uniform(500, 2000))
                page.evaluate("sign => { window.moment = whenSign(sign, false) }", list(view.sign))
                gate.touch()
                shown = page.evaluate(_AWAIT) + page.evaluate("performance.timeOrigin")
        finally:
            gate.touch()
    return float(shown - subject.ended_at(run_id, of_task="task" in name).timestamp() * 1000)


def _measure(
    subject: Subject, loads: Mapping[str, View], changes: Mapping[str, View], repeat: int, only: str
) -> dict[str, int | None]:
    """None for a view that did not get there."""
    figures: dict[str, int | None] = {}
    for kind, time, listed in (("open", _load_ms, loads), ("change", _change_ms, changes)):
        for name, view in listed.items():
            if re.search(only, label := f"{kind}: {name}"):
                try:
                    taken = [time(subject, name, view) for _ in range(repeat)]
                except LoadTestError as error:
                    notice(f"{label}: {error}")
                    figures[label] = None
                    continue
                figures[label] = round(statistics.median_low(taken))
                notice(f"{label}: {', '.join(f'{each:.0f}' for each in taken)} ms")
    return figures


@app.command()
def main(
    airflow: Annotated[
        Path | None,
        typer.Option(metavar="VENV", resolve_path=True, help="Compare, at a size that it loads."),
    ] = None,
    repeat: Annotated[int, typer.Option(min=0, help="3 by default, and 2 with Airflow.")] = 0,
    only: Annotated[str, typer.Option(help="A regular expression for the views' names.")] = "",
    keep: Annotated[
        Path | None, typer.Option(resolve_path=True, help="A folder, to seed only once.")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """On 5,000 DAGs, a DAG of 2,000 tasks, 10,000 runs and a 100 MB log."""
    repeat = repeat or (2 if airflow else 3)
    loads, changes = views.OURS, views.OUR_CHANGES
    if airflow:
        loads = {name: loads[name] for name in views.AIRFLOWS}
        changes = {name: changes[name] for name in views.AIRFLOWS_CHANGES}
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        with run_demo(keep or Path(scratch, "tradewind")) as demo:
            enlarge(demo, _SIZE_FOR_BOTH if airflow else Size())
            ours = _measure(_Tradewind(browser, demo), loads, changes, repeat, only)
        records: list[dict[str, object]] = [
            {"view": name, "tradewind_ms": taken} for name, taken in ours.items()
        ]
        if airflow:
            with large_airflow(airflow, Path(scratch), _SIZE_FOR_BOTH) as running:
                subject = _Airflow(browser, running)
                theirs = _measure(subject, views.AIRFLOWS, views.AIRFLOWS_CHANGES, repeat, only)
            for record, name in zip(records, ours, strict=True):
                other, own = theirs[name], ours[name]
                record["airflow_ms"] = other
                record["ratio"] = other and own and round(other / own, 1)
    print_records(records, ("view", "tradewind_ms", "airflow_ms", "ratio"), output, "No such view.")
    if None in ours.values():
        fail("Some views did not get there in time.")


if __name__ == "__main__":
    app()
