"""A file with an import error."""

from airflow.sdk import DAG

SETTINGS = {"schedule": "@daily"}

with DAG("churn_scores", schedule=SETTINGS["cadence"]):
    pass
