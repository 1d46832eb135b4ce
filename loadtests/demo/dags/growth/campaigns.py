"""Another team's DAGs, written for Airflow 2."""

import pendulum
from airflow import DAG
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator
from airflow.sensors.external_task import ExternalTaskSensor

TODAY = pendulum.today("UTC")

with DAG(
    "ad_spend",
    description="What each channel spent yesterday",
    schedule_interval="@daily",
    start_date=TODAY.subtract(days=9),
    default_view="graph",
    orientation="TB",
    tags=["marketing"],
    default_args={"owner": "growth"},
):
    done = EmptyOperator(task_id="done")
    for channel in ("search", "social", "video"):
        is_refused = f"{{{{ ds == '{TODAY.subtract(days=1).date()}' and ti.try_number == 1 }}}}"
        refusal = f"if [ {is_refused} = True ]; then echo '401: token expired' >&2; exit 22; fi\n"
        command = refusal * (channel == "social") + f"echo 'Fetched {channel} for {{{{ ds }}}}'"
        BashOperator(task_id=f"fetch_{channel}", bash_command=command) >> done

with DAG(
    "attribution",
    description="Credits each order to a campaign",
    schedule_interval="@daily",
    start_date=TODAY.subtract(days=2),
    is_paused_upon_creation=True,
    tags=["marketing"],
    default_args={"owner": "growth"},
):
    ExternalTaskSensor(
        task_id="wait_for_spend", external_dag_id="ad_spend", failed_states=["failed"]
    ) >> BashOperator(task_id="attribute", bash_command="echo attributed")
