"""Runs that stay under way, each for another reason."""

import logging
import time
from datetime import timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.providers.standard.sensors.time_delta import WaitSensor
from airflow.sdk import DAG, task

with DAG(
    "train_ranker",
    description="Trains the search ranker on the only GPU",
    max_active_runs=1,
    tags=["ml"],
    default_args={"owner": "search"},
):

    @task(pool="gpu")
    def train():
        for step in range(1, 86_400):
            logging.info("Step %d: loss %.4f", step, 2.5 / step**0.3)
            time.sleep(1)

    prepare = BashOperator(task_id="prepare", bash_command="echo 2,400,000 examples")
    baseline = BashOperator(task_id="baseline", bash_command="true", pool="gpu", priority_weight=-5)
    prepare >> [train(), baseline] >> BashOperator(task_id="compare", bash_command="true")

with DAG("partner_feed", description="Takes in a partner's price list", tags=["partners"]):

    @task(retries=3, retry_delay=timedelta(hours=12))
    def fetch_rates():
        raise TimeoutError("The rates service did not answer within 30 s")

    arrived = PythonSensor(
        task_id="wait_for_file", python_callable=bool, mode="reschedule", poke_interval=3600
    )
    embargo = WaitSensor(task_id="embargo", time_to_wait=timedelta(days=1), deferrable=True)
    [arrived, embargo, fetch_rates()] >> BashOperator(task_id="load", bash_command="true")
