"""`db clean`, `db backup` and `db restore`."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tradewind.cli.options import DryRun, Yes, date_option
from tradewind.cli.output import WRONG_USAGE, confirm, count, fail, notice, say
from tradewind.cli.session import settings_with
from tradewind_services.commands.admin import database_of
from tradewind_services.commands.options import DatabaseUrl

if TYPE_CHECKING:
    from tradewind.settings import Settings

Folder = Annotated[Path, typer.Argument(metavar="FOLDER", show_default=False)]


_DUMP, _LOGS = "database.dump", "logs"


def clean(
    clean_before_timestamp: Annotated[
        datetime, date_option(help="Delete what ended before this; UTC unless it says otherwise.")
    ],
    tables: Annotated[
        str, typer.Option("--tables", "-t", metavar="NAME,...", help="What to delete.")
    ] = "dag_run,dag_version,dag_code,asset_event",
    dag_ids: Annotated[
        str | None, typer.Option(metavar="DAG_ID,...", help="Only of these DAGs.")
    ] = None,
    exclude_dag_ids: Annotated[
        str | None, typer.Option(metavar="DAG_ID,...", help="Not of these.")
    ] = None,
    batch_size: Annotated[int, typer.Option(min=1, max=10_000, help="In one transaction.")] = 50,
    skip_archive: Annotated[
        bool, typer.Option("--skip-archive", help="Nothing is archived either way.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    database_url: DatabaseUrl = None,
) -> None:
    """Delete old runs with their logs, old asset events, unused DAG versions and old sources."""
    import asyncio

    from tradewind_services.api.cleaning import delete_expired
    from tradewind_services.api.log_store import LogStore
    from tradewind_services.store import retention
    from tradewind_services.store.database import Database

    wanted = set(_words(tables.lower().replace("dataset_event", "asset_event")))
    if not wanted or wanted - retention.KINDS.keys():
        fail(
            f"--tables takes {', '.join(retention.KINDS)}. "
            "Task instances, XComs and logs go with their dag_run.",
            WRONG_USAGE,
        )
    kinds = [kind for name, kind in retention.KINDS.items() if name in wanted]
    included = _dag_list("--dag-ids", dag_ids)
    excluded = _dag_list("--exclude-dag-ids", exclude_dag_ids)
    scope = retention.Scope(clean_before_timestamp, included, excluded, batch_size)

    def listed(numbers: list[int]) -> str:
        return ", ".join(count(n, kind.noun) for n, kind in zip(numbers, kinds, strict=True))

    settings = settings_with(database_url=database_url)
    with _as_messages(), database_of(settings) as url:
        database = Database(url)
        if unknown := database.call(retention.unknown_dag_ids, included + excluded):
            fail(f"There is no DAG {', '.join(map(repr, unknown))}. Nothing was deleted.")
        if dry_run or not yes:
            numbers = [database.call(retention.count, kind, scope) for kind in kinds]
            say(f"Would delete {listed(numbers)}, and what only those runs use.")
            if dry_run or not any(numbers):
                return
            confirm("Delete them for good? Nothing is archived.")
        logs = LogStore(settings.logs_url or str(settings.home / _LOGS))
        numbers = [asyncio.run(delete_expired(database, logs, kind, scope)) for kind in kinds]
    say(f"Deleted {listed(numbers)}.")


def _dag_list(flag: str, text: str | None) -> list[str]:
    if text is None:
        return []
    # An unset shell variable must not widen what is deleted.
    return _words(text) or fail(f"{flag} is empty. Name a DAG, or leave it out.", WRONG_USAGE)


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def backup(folder: Folder, database_url: DatabaseUrl = None) -> None:
    """Copy the database, and the home's Fernet key and logs, into a new folder."""
    import tempfile

    from tradewind.standalone_state import FERNET_KEY_FILE
    from tradewind_services.store import backups
    from tradewind_services.store.database import Database

    if folder.exists():
        fail(f"{folder} exists. Name a new folder.", WRONG_USAGE)
    settings = settings_with(database_url=database_url)
    with (
        _as_messages(),
        database_of(settings) as url,
        # Private, and under its name only when it is whole.
        tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as name,
    ):
        draft = Path(name)
        backups.dump(Database(url), _programs(settings), draft / _DUMP)
        _copy_key_and_logs(settings.home, draft)
        draft.rename(folder)
    if settings.fernet_key or not (folder / FERNET_KEY_FILE).exists():
        notice("Keep TRADEWIND_FERNET_KEY too: variables and connections need it.")
    if settings.logs_url:
        notice("The logs at TRADEWIND_LOGS_URL are not in this backup.")
    say(f"Backed up to {folder}.")


def restore(folder: Folder, database_url: DatabaseUrl = None) -> None:
    """Put a backup into an empty database or a new home. Stop all services first."""
    from tradewind.standalone_state import FERNET_KEY_FILE
    from tradewind_services.store import backups
    from tradewind_services.store.database import Database

    if not (folder / _DUMP).is_file():
        fail(f"{folder} has no {_DUMP}. Name a folder that `db backup` made.", WRONG_USAGE)
    settings = settings_with(database_url=database_url)
    own_key, saved_key = settings.home / FERNET_KEY_FILE, folder / FERNET_KEY_FILE
    with _as_messages(), _stopped_database(settings) as url:
        if own_key.exists() and saved_key.exists():
            if own_key.read_bytes() != saved_key.read_bytes():
                fail(f"{own_key} is another key than the backup's. Restore into a new home.")
        backups.restore(Database(url), _programs(settings), folder / _DUMP)
        _copy_key_and_logs(folder, settings.home)
    say("Restored. Attempts that were running count as lost once their lease is over.")


@contextmanager
def _as_messages() -> Iterator[None]:
    from tradewind.settings import SettingsError
    from tradewind_services.refusal import Refusal
    from tradewind_services.standalone.errors import StartError
    from tradewind_services.store.database import DatabaseError

    try:
        yield
    except (OSError, StartError, SettingsError, DatabaseError, Refusal) as error:
        fail(error)


@contextmanager
def _stopped_database(settings: "Settings") -> Iterator[str]:
    """The URL from the settings, or that of the home's own cluster, run for this alone."""
    from tradewind_services.standalone.home import occupy
    from tradewind_services.standalone.postgres import Postgres

    with ExitStack() as stack:
        stack.enter_context(occupy(settings.home))
        if settings.database_url:
            yield settings.database_url.get_secret_value()
        else:
            postgres = Postgres(settings.home / "postgres")
            stack.callback(postgres.stop)
            postgres.start()
            yield postgres.url


def _programs(settings: "Settings") -> Path:
    from tradewind_services.standalone.postgres_programs import find_programs

    if not settings.database_url:
        return find_programs(int((settings.home / "postgres/data/PG_VERSION").read_text()))
    if not (found := shutil.which("pg_dump")):
        fail("This needs pg_dump and pg_restore on the PATH. Install Postgres's client package.")
    return Path(found).parent


def _copy_key_and_logs(source: Path, target: Path) -> None:
    from tradewind.standalone_state import FERNET_KEY_FILE

    if (source / FERNET_KEY_FILE).exists():
        shutil.copy(source / FERNET_KEY_FILE, target)
    if (source / _LOGS).is_dir():
        shutil.copytree(source / _LOGS, target / _LOGS, dirs_exist_ok=True)
