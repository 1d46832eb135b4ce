"""The demo edits this file once its history is made, so that the DAG has two versions."""

import pendulum
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG(
    "inventory_snapshot",
    description="Counts the stock of every warehouse",
    schedule="0 0 * * *",
    start_date=pendulum.today("UTC").subtract(days=7),
    catchup=True,
    tags=["logistics"],
):
    count = BashOperator(task_id="count", bash_command="echo counting shelves")
    store = BashOperator(task_id="store", bash_command="echo stored")
    count >> store
