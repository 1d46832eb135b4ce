"""The commands `run`, `soak`, `compare` and `clean`."""

import gc
import os
import signal
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer
import uvloop

from loadtests.errors import reporting_failures
from loadtests.load import comparison, page, tables
from loadtests.load import options as o
from loadtests.load.figures import build_report
from loadtests.load.footprint import NAME, Footprint
from loadtests.load.plan import Arrival, Plan
from loadtests.load.report import Report, read_report
from loadtests.load.session import INTERRUPTED, apply_load, handle_stop_signals
from loadtests.load.targets import given_deployment, own_standalone
from tradewind.cli.output import FAILURE, count, fail, notice, say
from tradewind.cli.session import settings_with
from tradewind.client import AsyncClient

_STEADY_SECONDS = 30
_LONGEST_RETENTION_SECONDS = 60
_INTERRUPTED_STATUS = 130


@dataclass(frozen=True)
class _Where:
    via: str | None
    conn_id: str
    team: str
    metrics: list[str] | None


def _check(plan: Plan, where: _Where) -> None:
    if plan.simulated and plan.isolation:
        o.refuse("Simulated executors start no processes, so they take no --isolation.")
    if plan.arrival is Arrival.CRON and (plan.queued or plan.finished):
        o.refuse("cron takes no --queued or --finished.")
    if where.via is None:
        if where.conn_id or where.team or where.metrics:
            o.refuse("--conn-id, --team and --metrics are for a deployment: give --via too.")
    elif plan.finished or plan.count_statements or (plan.slots and not plan.simulated):
        o.refuse(
            "--finished, --count-statements and the --slots of real executors would "
            "change the deployment. Leave them out, or leave out --via."
        )


def _report_files(out: Path | None, shape: str) -> tuple[Path, Path]:
    """Settled before the test, which may be long."""
    base = out or Path("reports", f"{shape}-{time.strftime('%Y%m%d-%H%M%S')}")
    if base.is_dir():
        o.refuse(f"{base} is a folder. Give --out a name in it, such as {base / 'before'}.")
    if base.suffix.lower() in (".json", ".html"):
        base = base.with_suffix("")
    try:
        base.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        fail(f"Cannot make {base.parent}: {error.strerror}.")
    if not os.access(base.parent, os.W_OK):
        fail(f"Cannot write to {base.parent}.")
    return Path(f"{base}.json"), Path(f"{base}.html")


def _page(report: Report) -> str:
    settings = [{"setting": name, "value": str(value)} for name, value in report.settings.items()]
    return page.render(
        title=tables.title(report),
        about=f"{report.began_at}. Generated on {report.machine}.",
        verdict=tables.verdict(report),
        has_passed=not report.fault_count,
        notes=[*report.faults, *report.warnings],
        figures=tables.headline(report),
        tables=[*tables.tables(report), tables.Table("Settings", settings)],
        charts=report.charts,
    )


def _test(plan: Plan, where: _Where, out: Path | None, as_json: bool, *, is_soak: bool) -> None:
    _check(plan, where)
    if where.via is None:
        opening = own_standalone(plan)
    else:
        delivery, metrics = (
            o.choose_delivery(where.via, where.conn_id),
            o.parse_metrics(where.metrics),
        )
        opening = given_deployment(settings_with(), where.team, delivery, metrics)
    data, html = _report_files(out, plan.shape)
    handle_stop_signals(signal.default_int_handler)
    # A pause of the collector would be blamed on what is tested.
    gc.freeze()
    gc.set_threshold(50_000, 20, 1_000)
    with reporting_failures(), opening as target:
        samples = uvloop.run(apply_load(plan, target))
        handle_stop_signals(signal.default_int_handler)
    report = build_report(
        plan, samples, is_soak=is_soak, target="standalone" if where.via is None else "deployment"
    )
    data.write_text(report.model_dump_json() + "\n")
    html.write_text(_page(report), encoding="utf-8")
    if as_json:
        print(report.model_dump_json())
    else:
        tables.print_report(report)
    notice(f"Wrote {data} and {html}.")
    if report.fault_count:
        raise typer.Exit(_INTERRUPTED_STATUS if INTERRUPTED in samples.faults else FAILURE)


def run(
    name: o.ShapeName,
    dags: o.Dags = None,
    tasks: o.Tasks = None,
    runs: o.Runs = None,
    active_runs: o.ActiveRuns = None,
    task_seconds: o.TaskSeconds = 0,
    seed: o.Seed = 0,
    hold: o.Hold = False,
    rate: o.Rate = None,
    ramp: o.Ramp = False,
    seconds: o.Seconds = None,
    step_seconds: o.StepSeconds = Plan.step_seconds,
    reads: o.Reads = None,
    isolation: o.IsolationChoice = None,
    simulated: o.Simulated = 0,
    slots: o.Slots = None,
    queued: o.Queued = 0,
    finished: o.Finished = 0,
    count_statements: o.CountStatements = False,
    timeout: o.Timeout = Plan.timeout,
    via: o.Via = None,
    conn_id: o.ConnId = "",
    team: o.Team = "",
    metrics: o.MetricsUrls = None,
    out: o.Out = None,
    as_json: o.AsJson = False,
) -> None:
    """Apply one shape of load, check what ran, and write a report."""
    name = name.lower()
    shape, (per_second, share) = o.find_shape(name, tasks), o.parse_rate(rate)
    arrival = o.choose_arrival(name, hold=hold, steady=rate is not None, ramp=ramp, runs=bool(runs))
    if ramp and seconds:
        o.refuse("A ramp ends by itself. --step-seconds sets the length of its steps.")
    runs = runs or shape.runs
    plan = Plan(
        shape=name,
        dags=dags or shape.dags,
        tasks=tasks or shape.tasks,
        arrival=arrival,
        runs=runs,
        active_runs=active_runs or (runs if arrival is Arrival.BACKLOG else Plan.active_runs),
        task_seconds=task_seconds,
        seed=seed,
        rate=per_second,
        share_of_saturation=share,
        seconds=seconds or (_STEADY_SECONDS if rate else None),
        step_seconds=step_seconds,
        reads=shape.reads if reads is None else reads,
        isolation=isolation,
        simulated=simulated,
        slots=slots,
        queued=queued,
        finished=finished,
        count_statements=count_statements,
        timeout=timeout,
    )
    _test(plan, _Where(via, conn_id, team, metrics), out, as_json, is_soak=False)


def soak(
    name: o.ShapeName = "many",
    minutes: o.Minutes = 30,
    rate: o.Rate = "50%",
    dags: o.Dags = None,
    tasks: o.Tasks = None,
    task_seconds: o.TaskSeconds = 0,
    reads: o.Reads = 5,
    isolation: o.IsolationChoice = None,
    simulated: o.Simulated = 0,
    via: o.Via = None,
    conn_id: o.ConnId = "",
    team: o.Team = "",
    metrics: o.MetricsUrls = None,
    out: o.Out = None,
    as_json: o.AsJson = False,
) -> None:
    """Hold a rate for long, and fail if memory, descriptors or latency grow."""
    name = name.lower()
    shape, (per_second, share) = o.find_shape(name, tasks), o.parse_rate(rate)
    plan = Plan(
        shape=name,
        dags=dags or shape.dags,
        tasks=tasks or shape.tasks,
        arrival=o.choose_arrival(name, hold=False, steady=True, ramp=False, runs=False),
        task_seconds=task_seconds,
        rate=per_second,
        share_of_saturation=share,
        seconds=60 * minutes,
        reads=reads or 0,
        isolation=isolation,
        simulated=simulated,
    )
    if via is None:
        plan = replace(plan, retention_seconds=min(6 * minutes, _LONGEST_RETENTION_SECONDS))
    _test(plan, _Where(via, conn_id, team, metrics), out, as_json, is_soak=True)


def compare(
    before: Annotated[Path, typer.Argument(help="A report's JSON.")],
    after: Annotated[Path, typer.Argument(help="Another's.")],
    tolerance: o.Tolerance = 20,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page.")] = None,
) -> None:
    """Set two reports side by side, and fail if the second is worse."""
    with reporting_failures():
        old, new = read_report(before), read_report(after)
    rows = [change.as_row(tolerance) for change in comparison.changes(old, new)]
    if not rows:
        fail("The two reports have no figure in common.")
    notes, worse = comparison.differences(old, new), sum(row["verdict"] == "worse" for row in rows)
    verdict = (
        f"{count(worse, 'figure') if worse else 'No figure'} got worse by more than {tolerance:g}%."
    )
    has_passed = not (worse or new.fault_count)
    tables.print_table(rows)
    say("\n".join([*notes, verdict]))
    if html:
        text = page.render(
            title=tables.title(new),
            about=f"Before: {before.name} ({old.began_at}). After: {after.name} ({new.began_at}).",
            verdict=verdict,
            has_passed=has_passed,
            notes=notes,
            figures={},
            tables=[tables.Table("Changes", rows)],
            charts=comparison.overlays(old, new),
        )
        try:
            html.write_text(text, encoding="utf-8")
        except OSError as error:
            fail(f"Cannot write {html}: {error.strerror}.")
    raise typer.Exit(0 if has_passed else FAILURE)


def clean(
    name: Annotated[str, typer.Argument(help="The test's bundle, such as loadtest_0123456789.")],
    via: Annotated[str, typer.Option(metavar="FOLDER|GIT_URL", help="As the test had it.")],
    team: o.Team = "",
) -> None:
    """Remove what a test that was killed left in a deployment."""
    if not NAME.fullmatch(name):
        o.refuse(f"{name} is not a load test's name. `tradewind bundles list` shows those.")
    delivery, settings = o.choose_delivery(via, ""), settings_with()

    async def remove() -> None:
        async with AsyncClient.connect(settings, team=team) as client:
            await Footprint(name, client, delivery, Plan.timeout).remove()

    with reporting_failures():
        uvloop.run(remove())
    say(f"Nothing of {name} is left.")
