"""What a DAG was before: its versions, and those of its file, each of which keeps its blob."""

from typing import Any

from sqlalchemy import Connection, delete, func, select, tuple_

from tradewind.v1.dag_service_pb2 import GetDagRequest, ListDagSourcesRequest
from tradewind_services.refusal import Refusal
from tradewind_services.store import reads
from tradewind_services.store.paging import Page, read_page
from tradewind_services.store.tables import dag_sources, dag_versions

KEPT_FOR_EACH_DAG = 50


def find_version(connection: Connection, team: str, request: GetDagRequest) -> tuple[Any, bytes]:
    """The DAG's row, and the spec of that version."""
    dag = reads.find_dag(
        connection, team, request.dag_id, with_tasks=False, even_if_gone=request.include_inactive
    )
    query = select(dag_versions.c.spec).filter_by(dag_id=dag.dag_id, version=request.version)
    if spec := connection.scalar(query):
        return dag, spec
    message = f"{dag.dag_id} has no version {request.version[:64]!r}, or it is no longer kept."
    raise Refusal("NOT_FOUND", message)


def page_of_sources(connection: Connection, team: str, request: ListDagSourcesRequest) -> Page:
    query = select(dag_sources).filter_by(team=team, dag_id=request.dag_id)
    return read_page(connection, query, [dag_sources.c.number], request, descending=True)


def find_source(connection: Connection, team: str, dag_id: str, digest: str) -> Any:
    query = select(dag_sources).filter_by(team=team, dag_id=dag_id, digest=digest)
    if row := connection.execute(query.order_by(dag_sources.c.number.desc()).limit(1)).first():
        return row
    message = f"The file of {dag_id} has no version {digest[:64]!r}, or it is no longer kept."
    raise Refusal("NOT_FOUND", message)


def forget_old(connection: Connection) -> None:
    dag_id, number = dag_sources.c.dag_id, dag_sources.c.number
    age = func.row_number().over(partition_by=dag_id, order_by=number.desc())
    aged = select(dag_id, number, age.label("age")).subquery()
    old = select(aged.c.dag_id, aged.c.number).where(aged.c.age > KEPT_FOR_EACH_DAG)
    connection.execute(delete(dag_sources).where(tuple_(dag_id, number).in_(old)))
