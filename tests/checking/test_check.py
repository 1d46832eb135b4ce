"""`tradewind check`, run once on a folder that has one file for each case."""

import json
import os
import pty
import textwrap
import zipfile
from contextlib import suppress

import pytest

from tests.standalone.running import Standalone
from tradewind_services.checking.scanning import scan

HEAD = """\
from airflow import DAG
from airflow.decorators import task
from airflow.models import BaseOperator, Variable
from airflow.operators.bash import BashOperator
dag = DAG(__name__.removeprefix("dag_file_"), schedule=None)
"""

# A line that a test looks for ends in a comment that names it.
DAGS = {
    "plain.py": """
        BashOperator(task_id="a", bash_command="echo {{ ds }} {{ ti.xcom_pull('b') }}", dag=dag)
    """,
    "values.py": """
        from airflow.hooks.base import BaseHook
        from helpers.names import WAREHOUSE, used
        region = Variable.get("region", "eu")
        try:
            Variable.get("caught")
        except KeyError:
            pass

        class Load(BaseOperator):
            template_fields, template_ext = ("sql",), (".sql",)

            def __init__(self, sql, lake_conn_id="lake_default", **kwargs):
                super().__init__(**kwargs)
                self.sql, self.lake_conn_id = sql, lake_conn_id

        class Copy(BaseOperator):
            def __init__(self, table, copy_conn_id="copy_default", **kwargs): ...

        Load(task_id="load", sql="load.sql", pool="lake", dag=dag)
        Load(task_id="other", sql="{{ conn.crm.host }}", lake_conn_id="lake_" + region, dag=dag)
        Copy.partial(task_id="copy", dag=dag).expand(table=["a"])
        BashOperator(task_id="b", bash_command="{{ var.value.get('retries', 3) }}", dag=dag)

        @task(dag=dag)
        def body(team):
            Variable.get("token")  # token
            Variable.get(f"{team}_" + "quota")
            BaseHook.get_connection(WAREHOUSE)
            used()
    """,
    "unset.py": """
        bucket = Variable.get("bucket")  # bucket
        settings = Variable.get("settings", deserialize_json=True)
        BashOperator(task_id="a", bash_command=settings["paths"]["in"] + bucket, dag=dag)
        BashOperator(task_id="b", bash_command="{{ var.value." + "later }}", dag=dag)
    """,
    "uninstalled.py": """
        from airflow.providers.zendesk.hooks.zendesk import ZendeskHook  # zendesk
        from airflow.providers.apache.pig.operators.pig import PigOperator
        from airflow.providers.http.hooks.http import HttpHook
        HttpHook("GET"), ZendeskHook("desk")
        PigOperator(task_id="a", pig="{{ var.json.pig.script }}", pig_cli_conn_id="pig", dag=dag)

        def body():
            from airflow.hooks.mysql_hook import MySqlHook
            import cv2, our_private_library, listed_library
    """,
    "database.py": """
        from airflow.models import DagRun
        from airflow.utils.session import provide_session
        from helpers.names import purge

        @provide_session
        def body(session=None, **context):
            DagRun.find(dag_id="a", session=session)[0].conf
            session.query(DagRun).delete()  # query
            for instance in context["dag_run"].get_task_instances():
                instance.set_state("success")  # set_state
            context["dag"].create_dagrun()  # create_dagrun
            from airflow.www.app import cached_app  # www
            purge()

        BashOperator(task_id="a", bash_command="cd / && airflow dags trigger b", dag=dag)  # cli
    """,
    "careful.py": """
        from typing import TYPE_CHECKING
        from airflow.operators.python import PythonVirtualenvOperator
        if TYPE_CHECKING:
            import only_for_types

        import sys
        sys.path.append(None)

        def body(ti, items):
            '''Once this read {{ var.value.old }}.'''
            try:
                import faster_json
            except ImportError:
                import json
            if hasattr(ti, "novelty"):
                ti.novelty()
            session = items.session()
            session.query("not Airflow's")
            return [ti.anything for ti in items], {task.a: task.b for task in items}

        @task.virtualenv(requirements=["elsewhere"])
        def apart():
            import elsewhere

        def also_apart():
            import elsewhere

        PythonVirtualenvOperator(task_id="a", python_callable=also_apart, dag=dag)
        BashOperator(task_id="b", bash_command="echo see airflow dags list", dag=dag)
        if __name__ == "__main__":
            dag.cli()
    """,
    "doubtful.py": """
        BashOperator(task_id="a", bash_command="absent.sh", dag=dag)  # absent
        BashOperator(task_id="b", bash_command="{{ ds ", dag=dag)  # syntax
        BashOperator(task_id="c", bash_command="{{ dag_run.run_after }}", dag=dag)  # version
    """,
    "sub/sibling.py": """
        import neighbour  # neighbour
    """,
    "raises.py": """
        1 / 0  # raises
    """,
}
OTHERS = {
    "helpers/__init__.py": "",
    "helpers/names.py": "from .deeper import *\nWAREHOUSE = 'warehouse'\n",
    "helpers/deeper.py": """
        from airflow import settings
        from airflow.models import Variable as V

        def used():
            return V.get("from_helper")  # from_helper

        def unused():
            import never_needed
            return V.get("never_needed")

        def purge():
            settings.Session().execute("DELETE FROM xcom")  # execute
    """,
    "sub/neighbour.py": "",
    "load.sql": "SELECT 1\nFROM {{ var.value.schema }}.events {% include 'more.sql' %}",
    "more.sql": "{{ var.json['limits'].rows }}",
    "requirements.txt": "\ufeff# ours\r\nListed.Library >= 1\r\n",
}
FILES = {name: HEAD + textwrap.dedent(text) for name, text in DAGS.items()}
FILES |= {name: textwrap.dedent(text) for name, text in OTHERS.items()}


def place(file, mark):
    lines = enumerate(FILES[file].splitlines(), start=1)
    return file, next(number for number, line in lines if line.endswith(f"# {mark}"))


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    team = Standalone(tmp_path_factory.mktemp("check"))
    for name, text in FILES.items():
        (team.dags / name).parent.mkdir(exist_ok=True)
        (team.dags / name).write_text(text)
    with zipfile.ZipFile(team.dags / "packed.zip", "w") as archive:
        archive.writestr("packed.py", f"{HEAD}def body():\n    import inner\n    inner.read()")
        archive.writestr("inner.py", "from airflow import models\nread = models.Variable.get('z')")
    return team


@pytest.fixture(scope="module")
def report(team):
    return team.json("check", "dags", "--airflow-version", 2, status=1)


@pytest.fixture(scope="module")
def files(report):
    return {each["file"]: each for each in report["files"]}


def when(needs):
    return {need["name"]: need["when"] for need in needs}


def where(needs, name):
    return next((need["file"], need["line"]) for need in needs if need["name"] == name)


def findings(file, kind):
    return {(f["file"], f["line"]): f["message"] for f in file["findings"] if f["kind"] == kind}


def test_each_file_has_a_status_and_only_those_that_do_not_load_are_errors(report, files):
    assert {name: file["status"] for name, file in files.items()} == {
        "careful.py": "ready",
        "database.py": "unsupported",
        "doubtful.py": "ready",
        "packed.zip/packed.py": "ready",
        "plain.py": "ready",
        "raises.py": "broken",
        "sub/sibling.py": "needs packages",
        "uninstalled.py": "needs packages",
        "unset.py": "needs values",
        "values.py": "ready",
    }
    failed = {"raises.py", "sub/sibling.py", "uninstalled.py", "unset.py"}
    assert {error["file"] for error in report["errors"]} == failed
    assert {dag["file"] for dag in report["dags"]} == files.keys() - failed


def test_variables_are_found_in_loading_templates_bodies_and_the_helpers_in_use(files):
    variables = files["values.py"]["variables"]
    assert when(variables) == {
        **dict.fromkeys(("region", "caught", "retries"), "optional"),
        **dict.fromkeys(("schema", "limits", "token", "{team}_quota", "from_helper"), "to run"),
    }
    assert where(variables, "token") == place("values.py", "token")
    assert where(variables, "from_helper") == place("helpers/deeper.py", "from_helper")
    assert where(variables, "schema") == ("load.sql", 2)
    assert when(files["packed.zip/packed.py"]["variables"]) == {"z": "to run"}


def test_connections_are_found_in_arguments_defaults_templates_and_constants(files):
    connections = {"lake_default", "lake_eu", "copy_default", "crm", "warehouse"}
    assert when(files["values.py"]["connections"]) == dict.fromkeys(connections, "to run")
    assert when(files["values.py"]["pools"]) == {"lake": "to run"}


def test_a_file_that_lacks_variables_is_explored_with_placeholders(files):
    file = files["unset.py"]
    assert file["dag_ids"] == ["unset"]
    assert when(file["variables"]) == {
        "bucket": "to load",
        "settings": "to load",
        "later": "to run",
    }
    assert where(file["variables"], "bucket") == place("unset.py", "bucket")


def test_such_a_file_passes_with_real_values_or_when_placeholders_are_accepted(team):
    values = {"AIRFLOW_VAR_BUCKET": "b", "AIRFLOW_VAR_SETTINGS": json.dumps({"paths": {"in": ""}})}
    real = team.json("check", "dags/unset.py", env=values)
    assert real == team.json("check", "dags/unset.py", "--placeholders")
    assert real["dags"][0]["tasks"] == {"a": [], "b": []}


def test_one_command_installs_everything_and_guesses_no_name(report, files):
    assert report["install"] == (
        "tradewind providers install apache-pig http mysql zendesk "
        "--with listed-library --with opencv-python-headless"
    )
    file = files["uninstalled.py"]
    assert "zendesk" in findings(file, "missing")[place("uninstalled.py", "zendesk")]
    assert any("no module our_private_library" in each["message"] for each in file["findings"])
    assert when(file["variables"]) == {"pig": "to run"}
    assert when(file["connections"]) == {"pig": "to run", "desk": "to run"}


def test_a_module_beside_the_file_is_not_taken_for_a_package(team, files):
    message = findings(files["sub/sibling.py"], "missing")[place("sub/sibling.py", "neighbour")]
    assert f"in {team.dags}/sub, add that folder to PYTHONPATH" in message


def test_unsupported_uses_have_their_lines_and_remedies(files):
    expected = {
        place("database.py", "query"): "DagRun.find",
        place("database.py", "set_state"): "ti.set_state is not available",
        place("database.py", "create_dagrun"): "dag.create_dagrun is not",
        place("database.py", "www"): "web server",
        place("database.py", "cli"): "TriggerDagRunOperator",
        place("helpers/deeper.py", "execute"): "session.execute is not available",
    }
    found = findings(files["database.py"], "unsupported")
    assert found.keys() == expected.keys()
    assert all(words in found[line] for line, words in expected.items())


def test_code_that_copes_or_runs_elsewhere_raises_no_alarm(files):
    for name in ("careful.py", "plain.py"):
        assert files[name]["findings"] == files[name]["variables"] == []


def test_what_would_fail_on_airflow_too_is_a_warning(files):
    found = findings(files["doubtful.py"], "warning")
    assert "absent.sh" in found[place("doubtful.py", "absent")]
    assert "unexpected end of template" in found[place("doubtful.py", "syntax")]
    assert "only under Airflow 3's rules" in found[place("doubtful.py", "version")]


def test_a_terminal_gets_a_progress_bar_and_the_report_ends_with_a_summary(team, report):
    ours, theirs = pty.openpty()
    arguments = ("check", "dags", "--airflow-version", 2)
    with team.spawn(*arguments, stderr=theirs, env={"TERM": "xterm"}) as process:
        os.close(theirs)
        drawn = b""
        with suppress(OSError):
            while piece := os.read(ours, 65536):
                drawn += piece
        lines = process.stdout.read().splitlines()
    os.close(ours)
    assert b"Checking" in drawn and b"10/10" in drawn
    assert (
        "    {}:{}: ZeroDivisionError: division by zero".format(*place("raises.py", "raises"))
        in lines
    )
    assert f"To install what is missing, run: {report['install']}" in lines
    assert lines[-1] == (
        "6 DAGs in 10 files, by Airflow 2's rules: "
        "5 ready, 1 needs values, 2 needs packages, 1 unsupported, 1 broken."
    )


def scanned(code):
    return scan(textwrap.dedent(code).encode()).parts["work"]


def test_a_long_chain_of_tasks_does_not_hide_the_rest_of_its_file():
    chain = " >> ".join(f"t{number}" for number in range(800))
    work = scanned(f"def work():\n    totals[Variable.get('region')] = 1\n{chain}")
    assert [request.name for request in work.requests] == ["region"]


def test_suppressing_an_error_counts_as_catching_it():
    work = scanned("""
        def work():
            with contextlib.suppress(ImportError):
                import spared
            with suppress(KeyError):
                Variable.get("spared")
            with suppress(OSError):
                import needed
                Variable.get("needed")
        """)
    imports = {each.name: each.guarded for each in work.references if each.is_import}
    values = {each.name: each.optional for each in work.requests}
    assert imports == values == {"spared": True, "needed": False}
