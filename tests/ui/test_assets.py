"""Assets, and the graph of dependencies across DAGs."""

import re

from playwright.sync_api import expect

from tests.ui.harness import assert_accessible

LINKED = """
from airflow.sdk import DAG, Asset, task
from airflow.providers.standard.operators.empty import EmptyOperator

LANDED = Asset("s3://ui/landed%20files")
with DAG("ui_lander"):
    EmptyOperator(task_id="land", outlets=[LANDED])
with DAG("ui_reader", schedule=[LANDED]):
    EmptyOperator(task_id="read")
with DAG("ui_splitter"):
    EmptyOperator(task_id="split", outlets=[Asset(f"ui_part_{n}") for n in range(PARTS)])
"""


def test_an_event_starts_its_consumer_and_the_graph_shows_why(admin, demo):
    demo.add("ui_lander", f"PARTS = 0\n{LINKED}")
    admin.goto("/assets?q=ui/landed")
    expect(admin.get_by_role("row").last).to_contain_text(re.compile("ui_lander.*ui_reader"))
    admin.get_by_role("link", name="s3://ui/landed%20files").click()
    admin.get_by_role("button", name="Create event").click()
    dialog = admin.get_by_role("dialog", name="Create an event")
    expect(dialog).to_contain_text("may start ui_reader")
    dialog.get_by_role("textbox", name="Extra").fill("[1]")
    dialog.get_by_role("button", name="Create").click()
    expect(dialog.get_by_role("alert")).to_contain_text("object")
    assert_accessible(admin)
    dialog.get_by_role("textbox", name="Extra").fill('{"rows": 3}')
    dialog.get_by_role("button", name="Create").click()

    event = admin.get_by_role("table", name="Events").get_by_role("row").last
    expect(event).to_contain_text(re.compile('A caller of the API.*ui_reader.*"rows": 3'))
    expect(event.get_by_role("img", name="Success")).to_be_visible()
    expect(admin.get_by_role("definition").first).to_have_text(re.compile("now|ago"))

    admin.get_by_role("link", name="Show in graph").click()
    admin.get_by_role("button", name="Both").click()
    nodes = admin.get_by_label("Dependencies across DAGs").get_by_role("button", name="· default")
    expect(nodes).to_have_count(3)

    # An edit makes it too large to draw whole, so it is shown one lineage at a time.
    demo.write("ui_lander", f"PARTS = 200\n{LINKED}")
    admin.get_by_role("searchbox", name="Search DAGs and assets").fill("splitter")
    admin.get_by_role("link", name="ui_splitter").click()
    expect(admin.get_by_text("The nearest 50 of 201")).to_be_visible()
    assert_accessible(admin)
    (demo.dags / "ui_lander.py").unlink()
    expect(admin.get_by_text("ui_splitter has no dependencies here")).to_be_visible()
