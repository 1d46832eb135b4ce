"""What the web UI shows, and what large deployments need."""

import sqlalchemy as sa
from alembic import op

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
