"""DAGs that people start by hand."""

import pendulum
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Param, task

with DAG(
    "export_orders",
    description="Writes a region's orders to a file for an analyst",
    tags=["sales", "on-demand"],
    params={
        "region": Param("emea", enum=["americas", "emea", "apac"], title="Region"),
        "limit": Param(
            1000, type="integer", minimum=1, maximum=100_000, description="Rows, at most."
        ),
        "since": Param("2025-01-01", type="string", format="date", title="Since"),
        "columns": Param(["order_id", "amount"], type="array", section="Format"),
        "compress": Param(True, type="boolean", section="Format"),
        "notify": Param(None, type=["null", "string"], description="Whom to tell."),
    },
):

    @task
    def export(params):
        print(f"Wrote {params['limit']} orders of {params['region']}")
        return {"path": f"s3://exports/{params['region']}.csv", "rows": params["limit"]}

    export()

with DAG(
    "close_the_month",
    description="Freezes the ledger and exports it",
    schedule="0 3 1 * *",
    start_date=pendulum.datetime(2024, 1, 1, tz="Europe/Berlin"),
    is_paused_upon_creation=True,
    tags=["finance"],
):
    BashOperator(task_id="freeze", bash_command="echo frozen") >> TriggerDagRunOperator(
        task_id="export", trigger_dag_id="export_orders"
    )
