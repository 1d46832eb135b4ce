"""`tradewind import-airflow`."""

from collections.abc import Callable
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tradewind.cli.options import DryRun, Output, Team
from tradewind.cli.output import WRONG_USAGE, Format, count, fail, notice, print_data, say
from tradewind.cli.session import connected
from tradewind.phrases import name_some

if TYPE_CHECKING:
    from tradewind_services.from_airflow.handover import Handover
    from tradewind_services.from_airflow.named import Comparison

_LOSSES = {
    "XCom": "left out: pickled, of a class of your own, or past 8 MiB in one run",
    "conf": "left out: not plain data",
    "unfinished run": "imported as failed, for lack of those",
    "backfill run": "imported as failed: unfinished, and of a backfill that had stopped",
    "interrupted task": "to be run again here",
}


class Part(StrEnum):
    VARIABLES = "variables"
    CONNECTIONS = "connections"
    POOLS = "pools"
    DAGS = "dags"


class OnConflict(StrEnum):
    FAIL = "fail"
    OVERWRITE = "overwrite"
    SKIP = "skip"


def import_airflow(
    url: Annotated[
        str,
        typer.Argument(
            envvar="AIRFLOW__DATABASE__SQL_ALCHEMY_CONN",
            metavar="URL",
            help="Airflow's database, which is only read.",
        ),
    ],
    fernet_key: Annotated[
        str | None, typer.Option(envvar="AIRFLOW__CORE__FERNET_KEY", help="Airflow's key.")
    ] = None,
    only: Annotated[
        list[Part] | None, typer.Option(case_sensitive=False, help="Bring only this part.")
    ] = None,
    dag_ids: Annotated[
        list[str] | None,
        typer.Option("--dag-id", metavar="PATTERN", help="Only these DAGs; * matches anything."),
    ] = None,
    rehearse: Annotated[
        bool,
        typer.Option("--rehearse", help="Unpause nothing, even if Airflow seems to have stopped."),
    ] = False,
    on_conflict: Annotated[
        OnConflict,
        typer.Option(
            case_sensitive=False, help="For a variable, connection or pool that differs here."
        ),
    ] = OnConflict.FAIL,
    airflow_team: Annotated[
        str | None, typer.Option(metavar="NAME", help="What this team of Airflow 3 owns.")
    ] = None,
    team: Team = "",
    dry_run: DryRun = False,
    output: Output = Format.TABLE,
) -> None:
    """Bring over an Airflow's variables, connections, pools, paused flags and history."""
    from rich.console import Console
    from rich.progress import Progress

    from tradewind_services.from_airflow import named
    from tradewind_services.from_airflow.handover import Handover
    from tradewind_services.from_airflow.history import History
    from tradewind_services.from_airflow.source import SourceError, open_source

    parts = set(only or Part)
    try:
        with connected(team) as client, open_source(url, airflow_team) as source:
            is_scheduling = rehearse or (Part.DAGS in parts and source.is_scheduling())
            dags = _chosen(source.dags(), dag_ids) if Part.DAGS in parts else {}
            comparing: dict[Part, Callable[[], Comparison]] = {
                Part.VARIABLES: lambda: named.compare_variables(source, client, fernet_key),
                Part.CONNECTIONS: lambda: named.compare_connections(source, client, fernet_key),
                Part.POOLS: lambda: named.compare_pools(source, client),
            }
            comparisons = [compare() for part, compare in comparing.items() if part in parts]
            _store(comparisons, on_conflict, dry_run)
            history = History(source)
            handover = Handover(client, history, team, dry_run, is_scheduling)
            total = sum(runs for dag_id, runs in history.count_runs().items() if dag_id in dags)
            console = Console(stderr=True)
            with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
                task = bar.add_task("Runs", total=total)
                handover.send_all(dags, lambda sent: bar.advance(task, sent))
            version = source.major_version
    except SourceError as error:
        fail(error)
    if output.is_data:
        print_data(_as_data(version, comparisons, handover), output)
    else:
        _describe(version, comparisons, on_conflict, handover, len(dags))


def _chosen(dags: dict[str, bool], patterns: list[str] | None) -> dict[str, bool]:
    for pattern in patterns or ():
        if not any(fnmatchcase(dag_id, pattern) for dag_id in dags):
            fail(f"Airflow has no DAG that matches {pattern!r}.", WRONG_USAGE)
    wanted = patterns or ["*"]
    return {name: dags[name] for name in dags if any(fnmatchcase(name, each) for each in wanted)}


def _store(comparisons: list["Comparison"], on_conflict: OnConflict, dry_run: bool) -> None:
    conflicts = [f"{each.noun} {name}" for each in comparisons for name in each.different]
    if conflicts and on_conflict is OnConflict.FAIL:
        problem = (
            f"These differ from Airflow's: {name_some(conflicts)}. Choose with --on-conflict: "
            "`overwrite` takes Airflow's, and `skip` keeps these."
        )
        if not dry_run:
            fail(f"{problem} Nothing was changed.")
        notice(problem)
    for each in comparisons:
        items = each.new | (each.different if on_conflict is OnConflict.OVERWRITE else {})
        if items and not dry_run:
            each.store(list(items.values()))


def _as_data(version: int, comparisons: list["Comparison"], handover: "Handover") -> dict[str, Any]:
    return {
        "airflow_version": version,
        "dry_run": handover.dry_run,
        **{
            f"{each.noun}s": {
                kind: list(getattr(each, kind)) for kind in ("new", "same", "different")
            }
            for each in comparisons
        },
        "runs": {kind: handover.counts[kind] for kind in ("new", "replaced", "same", "unfinished")},
        "kept_runs": handover.kept_runs,
        "dags": {
            kind: getattr(handover, kind)
            for kind in ("unpaused", "still_in_airflow", "already_here")
        },
        "losses": dict(+handover.history.losses),
    }


def _describe(
    version: int,
    comparisons: list["Comparison"],
    on_conflict: OnConflict,
    handover: "Handover",
    dags: int,
) -> None:
    say(f"{'Would import' if handover.dry_run else 'Imported'} from Airflow {version}:")
    fate = "replaced" if on_conflict is OnConflict.OVERWRITE else "different and kept"
    for each in comparisons:
        others = f"{len(each.same):,} already here and {len(each.different):,} {fate}"
        say(f"  {count(len(each.new), each.noun)}, with {others}")
    if not dags:
        return
    runs = handover.counts
    others = f"{runs['same']:,} already here and {runs['replaced']:,} replaced"
    say(f"  {count(runs['new'], 'run')} of {count(dags, 'DAG')}, with {others}")
    for noun, number in (+handover.history.losses).items():
        say(f"  {count(number, noun)} {_LOSSES[noun]}")
    for names, meaning in (
        (handover.kept_runs, "Not imported, since Tradewind has its own run for them"),
        (handover.already_here, "Neither paused nor unpaused, since Tradewind already runs them"),
        (handover.unpaused, "Unpaused, to go on where Airflow stopped"),
        (
            handover.still_in_airflow,
            "Paused, as they are still Airflow's. To switch, stop it and import without --rehearse",
        ),
    ):
        if names:
            say(f"{meaning}: {name_some(names)}")
    say(f"Their bundle's airflow_version must be {version}.")
