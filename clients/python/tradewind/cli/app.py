"""The root of the command line."""

from typing import Annotated

import typer

from tradewind.cli import (
    audit,
    backfills,
    bundles,
    connections,
    dags,
    directory,
    environments,
    explain,
    login,
    pools,
    queries,
    repairs,
    status,
    tasks,
    variables,
)
from tradewind.cli.options import command_group

app = command_group("Run Apache Airflow DAG files, unchanged.")
app.command()(status.status)
app.command()(status.ui)
app.command()(explain.explain)
app.command()(queries.query)
app.command()(login.login)
app.command()(login.whoami)
app.command()(login.logout)
app.command()(audit.audit)
dags.app.command("backfill")(backfills.backfill_dag)
dags.app.command("clear")(repairs.clear_runs)
dags.app.command("mark-run")(repairs.mark_run)
dags.app.command("delete-run")(repairs.delete_run)
dags.app.command("delete")(repairs.delete_dag)
tasks.app.command("clear")(repairs.clear_tasks)
tasks.app.command("mark")(repairs.mark_task)
connections.app.command("test")(queries.test_connection)
app.add_typer(dags.app, name="dags")
app.add_typer(backfills.app, name="backfill")
app.add_typer(tasks.app, name="tasks")
app.add_typer(bundles.app, name="bundles")
app.add_typer(environments.app, name="environments")
app.add_typer(pools.app, name="pools")
app.add_typer(variables.app, name="variables")
app.add_typer(connections.app, name="connections")
directory.add_commands(app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tradewind {version('tradewind')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass
