import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies
from jinja2 import Environment, TemplateError

from tradewind import wire
from tradewind.internal.v1.attempt_pb2 import OUTCOME_FAILED
from tradewind.sdk.templates import Templater

RECORDED = Path(__file__).parents[1] / "conformance" / "templates.jsonl"
CASES = [json.loads(line) for line in RECORDED.read_text().splitlines()]
ENVIRONMENT = {
    "AIRFLOW_VAR_GREETING": "hello",
    "AIRFLOW_VAR_COUNT": "42",
    "AIRFLOW_VAR_EMPTY": "",
    "AIRFLOW_VAR_SETTINGS": '{"bucket": "raw", "sizes": [1, 2], "on": true, "none": null}',
    "AIRFLOW_VAR_NESTED": "{{ ds }}",
    "AIRFLOW_VAR_API_SECRET": "not-a-real-secret",
    "AIRFLOW_CONN_WAREHOUSE": (
        "postgresql://loader:p%40ss@db.example.com:5432/sales?sslmode=require&timeout=30"
    ),
    "AIRFLOW_CONN_SERVICE": json.dumps(
        {"conn_type": "http", "host": "api.example.com", "port": 443, "extra": {"retries": 3}}
    ),
}
REPORTS = """
os.environ.update({environment!r})

class Probe(BaseOperator):
    template_fields = ["field"]
    field = {template!r}

    def execute(self, context):
        return [str(self.field), type(self.field).__name__]

with DAG(
    "reports",
    schedule="@daily",
    start_date=pendulum.datetime(2024, 3, 1, tz="UTC"),
    catchup=True,
    params=dict(region="emea", limit=Param(10, type="integer"), tables=["a", "b"], note=None),
    user_defined_macros=dict(team="data", double=lambda n: n * 2),
    user_defined_filters=dict(shout=lambda text: text.upper() + "!"),
    render_template_as_native_obj={native},
):
    Probe(task_id="render", owner="ana", retries=2, params=dict(region="apac"))
"""


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['airflow']} {case['template']}")
def test_recorded_template(folder, case):
    native = case.get("native", False)
    folder.write(REPORTS.format(environment=ENVIRONMENT, template=case["template"], native=native))
    end = wire.timestamp(datetime(2024, 3, 2 if case["airflow"] == 2 else 1, tzinfo=UTC))
    run = {
        "dag_id": "reports",
        "run_id": "scheduled__2024-03-01T00:00:00+00:00",
        "run_type": "scheduled",
        "data_interval_end": end,
        "run_after": end,
    }
    outcome = folder.run("render", case["airflow"], case.get("conf"), run, max_tries=2)
    if "error" in case:
        assert outcome.result.outcome == OUTCOME_FAILED
        assert "while rendering the field 'field'" in outcome.result.reason
    else:
        assert outcome.value == [case["rendered"], case.get("type", "str")]


PIECES = [
    *("{{ ds }}", "{{ds}}", "{{ params.a }}", "{{ params.items }}", "{{ params.nested.b }}"),
    *("{{ params.gone }}", "{{ params.gone.more }}", "{{ params.__class__ }}", "{{ ts }}"),
    *("{{ none }}", "{{ ds | upper }}", "{{- ds }}", "{# ds #}", "{", "}", "\n", "\r\n", " é"),
    *("${HOME}", '{"a": {"b": 1}}', "%", "#", "{% if ds %}a{% endif %}", "\r", "\x0c"),
]


@settings(max_examples=1000, derandomize=True, deadline=None)
@given(strategies.lists(strategies.sampled_from(PIECES), max_size=4).map("".join))
def test_the_short_cut_for_names_agrees_with_jinja(text):
    task, context = Templater(), {"ds": "{{ x }}\n", "params": {"a": None, "nested": {"b": [1]}}}

    def outcome(environment):
        try:
            return task.render_template(text, context, environment)
        except TemplateError as error:
            return repr(error)

    assert outcome(None) == outcome(task.get_template_env())


def test_an_operator_may_have_delimiters_of_its_own():
    class Angled(Templater):
        def get_template_env(self, dag=None):
            return Environment(variable_start_string="<<", variable_end_string=">>")

    assert Angled().render_template("<< ds >> {{ ds }}", {"ds": "a"}) == "a {{ ds }}"
    assert Angled().render_template("<< ds >>", {"ds": "a"}) == "a"
