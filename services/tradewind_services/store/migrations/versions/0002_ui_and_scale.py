"""What the web UI shows, and what large deployments need."""

import sqlalchemy as sa
from alembic import op

from tradewind.internal.v1.dag_spec_pb2 import DagSpec
from tradewind_services.engine.labels import labels_of

revision = "0002"
down_revision = "0001"

NAME = sa.Text(collation="C")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "dag_sources",
        sa.Column("dag_id", NAME, nullable=False),
        sa.Column("number", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("team", NAME, nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("digest", NAME, nullable=False),
        sa.Column("commit", sa.Text(), nullable=False),
        sa.Column("found_at", TIME, nullable=False),
        sa.Column("is_alone", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("dag_id", "number", name=op.f("dag_sources_pkey")),
    )
    _label_current_versions()


def _label_current_versions() -> None:
    """Labels gained display names and aliases, and are written only when a DAG changes."""
    connection = op.get_bind()
    current = sa.text(
        "SELECT dag_id, version, spec FROM dags JOIN dag_versions USING (dag_id, version)"
    )
    relabel = sa.text(
        "UPDATE dag_versions SET labels = :labels WHERE dag_id = :dag_id AND version = :version"
    )
    for rows in connection.execute(current.execution_options(yield_per=100)).partitions():
        labelled = [
            {"dag_id": dag_id, "version": version, "labels": labels_of(DagSpec.FromString(spec))}
            for dag_id, version, spec in rows
        ]
        connection.execute(relabel, labelled)
