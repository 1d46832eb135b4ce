"""The `tradewind` command: the client's commands, and those that need the services' code."""

import atexit
import gc
import os
import sys

from tradewind.cli import dags, tasks
from tradewind.cli.app import app
from tradewind.cli.output import WRONG_USAGE, notice
from tradewind_services.commands import (
    admin,
    certs,
    inspecting,
    providers,
    serving,
    testing,
    upkeep,
)
from tradewind_services.commands.import_airflow import import_airflow

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000

app.command()(serving.standalone)
app.command()(inspecting.check)
app.command()(import_airflow)
app.command()(serving.parser)
app.command()(serving.scheduler)
app.command()(serving.executor)
app.command()(serving.worker)
app.command(hidden=True)(serving.attempt)
app.command()(serving.api)
app.command()(admin.rotate_fernet_key)
app.command()(certs.init)
app.command()(admin.bootstrap)
app.add_typer(certs.app, name="certs")
app.add_typer(providers.app, name="providers")
app.add_typer(admin.db, name="db")
admin.db.command()(upkeep.clean)
admin.db.command()(upkeep.backup)
admin.db.command()(upkeep.restore)
dags.app.command()(inspecting.next_execution)
dags.app.command("test")(testing.test_dag)
tasks.app.command("test")(testing.test_task)
tasks.app.command()(testing.render)


def main() -> None:
    try:
        "".join(sys.argv[1:]).encode()
    except UnicodeEncodeError:
        notice("Error: An argument is not UTF-8 text.")
        sys.exit(WRONG_USAGE)
    # gRPC's core would report every reconnection on standard error.
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    # A command's time is mostly imports, whose objects the collector would walk again and again,
    # and once more on the way out.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    app(prog_name="tradewind")


if __name__ == "__main__":
    main()
