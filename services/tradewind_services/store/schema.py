"""Bringing a database to this release's schema."""

from pathlib import Path

from sqlalchemy import Connection, func, select, text

from tradewind.settings import SettingsError

_MIGRATIONS = Path(__file__).with_name("migrations")
# Advisory locks are (purpose, number) pairs; this purpose spells "twmi".
_MIGRATION_LOCK = 0x74776D69


def _revisions() -> list[str]:
    return sorted(path.name[:4] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))


def upgrade(connection: Connection, up_to: str = "head") -> None:
    """Apply the migrations that are missing. Services that start together take turns."""
    connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK, 0)))
    current = None
    if connection.scalar(select(func.to_regclass("tradewind_version"))):
        current = connection.scalar(text("SELECT version_num FROM tradewind_version"))
    elif connection.scalar(select(func.to_regclass("alembic_version"))):
        raise SettingsError(
            "The database belongs to another program, perhaps Airflow. Give Tradewind its own."
        )
    if current == _revisions()[-1]:
        return
    if current and current not in _revisions():
        raise SettingsError(f"The database (schema {current}) is from a newer Tradewind. Upgrade.")
    # Imported late: most starts have nothing to migrate, and it is slow to load.
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(settings, up_to)
