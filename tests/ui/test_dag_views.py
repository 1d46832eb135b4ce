"""A DAG's page."""

import re

import pytest
from playwright.sync_api import expect

from loadtests.rig.history import seed
from tests.standalone.running import eventually
from tests.ui.harness import assert_accessible


def row_of(page, name):
    return page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=name))


def node(page, node_id):
    return page.locator(f'[data-node="{node_id}"]')


def test_the_grid_leads_to_a_failure_by_mouse_and_by_keyboard(viewer):
    page = viewer
    page.goto("/dags/daily_sales")
    latest = row_of(page, "load_region").get_by_role("gridcell").last
    expect(latest).to_have_accessible_name("1 failed, 2 success")

    page.get_by_role("rowheader", name="transform").click()
    expect(row_of(page, "load_region")).to_have_count(0)
    group = row_of(page, "transform").get_by_role("gridcell").last
    expect(group).to_have_accessible_name("1 failed, 2 upstream failed, 2 success")
    group.click()
    panel = page.get_by_role("complementary", name="Selection")
    expect(panel.get_by_role("row").nth(1)).to_contain_text("transform.load_region")
    assert_accessible(page)

    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("task=publish"))
    expect(panel).to_contain_text("Upstream failed")
    page.keyboard.press("Escape")
    expect(panel).to_have_count(0)

    page.get_by_label("Failed tasks only").check()
    expect(page.get_by_role("rowheader")).to_have_text([re.compile("transform"), "load_region"])


def test_the_grid_pages_back_and_renders_only_what_is_in_view(demo, viewer, tmp_path):
    dag_id = f"paged_{tmp_path.parent.name}"
    demo.add(dag_id, f'with make("{dag_id}"): EmptyOperator(task_id="only")')
    demo.database.call(seed, [dag_id], ["only"], 250, "default")
    *_, oldest = demo.client.list_runs(dag_id)
    viewer.goto(f"/dags/{dag_id}")
    header = viewer.get_by_role("columnheader", name=oldest.run_id)

    def has_reached_it():
        viewer.get_by_role("treegrid").press("Home")
        viewer.get_by_role("treegrid").press("ArrowRight")
        return header.count()

    eventually(has_reached_it)
    expect(viewer.locator("#cell_0_249")).to_have_accessible_name("Success")
    assert viewer.get_by_role("gridcell").count() < 60


def test_a_day_of_the_calendar_leads_to_its_runs(viewer):
    viewer.set_viewport_size({"width": 1440, "height": 900})
    viewer.goto("/dags/daily_sales/calendar")
    expect(viewer.get_by_title("1 planned").first).to_be_visible()
    viewer.get_by_role("link", name="1 failed").last.click()
    runs = viewer.get_by_role("columnheader", name="scheduled__")
    expect(runs).to_have_count(1)
    expect(runs).to_have_accessible_name(re.compile("Failed$"))


def test_the_graph_folds_finds_and_focuses(viewer):
    page = viewer
    page.goto("/dags/daily_sales/graph")
    expect(node(page, "transform.load_region")).to_contain_text("1 failed, 2 success")
    expect(node(page, "create_staging")).to_contain_text("setup")
    expect(page.get_by_role("application").get_by_text("checks passed")).to_have_count(2)
    node(page, "extract").click()
    expect(node(page, "extract.orders")).to_have_count(0)

    page.get_by_label("Find a task").fill("ORDERS")
    expect(node(page, "extract.orders")).to_have_attribute("aria-current", "true")
    page.get_by_role("button", name="Upstream", exact=True).click()
    expect(page.locator("[data-node]")).to_have_count(3)
    assert_accessible(page)


def test_default_view_and_orientation_are_honoured(viewer):
    viewer.goto("/dags/ad_spend")
    expect(viewer.get_by_role("link", name="Graph")).to_have_attribute("aria-current", "page")
    expect(viewer.get_by_label("Direction")).to_have_value("TB")
    first, last = (node(viewer, name).bounding_box() for name in ("fetch_search", "done"))
    assert last["y"] > first["y"] + first["height"]


def test_the_gantt_and_the_durations_show_tries_and_tasks(viewer):
    page = viewer
    page.goto("/dags/daily_sales/gantt")
    tries = page.get_by_role("link", name="load_region [2]").get_by_title("Try ")
    expect(tries).to_have_count(2)
    page.get_by_text("Latest", exact=True).click()
    expect(tries).to_have_attribute("title", re.compile("^Try 2: failed"))

    page.get_by_role("link", name="Durations").click()
    page.get_by_role("button", name="extract.orders").click()
    expect(page.get_by_role("heading", name="extract.orders")).to_be_visible()
    bar = page.get_by_role("figure").get_by_role("link").last
    expect(bar).to_have_attribute("href", re.compile("/tasks/extract.orders$"))


@pytest.mark.parametrize("view", ["grid", "graph"])
def test_a_new_run_and_its_states_appear_live(demo, viewer, tmp_path, view):
    dag_id, gate = f"live_{tmp_path.parent.name}_{view}", tmp_path / "go"
    demo.add(
        dag_id,
        f"""
        with make("{dag_id}"):
            @task
            def each(number): pass
            gated = PythonOperator(task_id="gated", python_callable=lambda: wait_for("{gate}"))
            gated >> each.expand(number=[1, 2])
        """,
    )
    viewer.goto(f"/dags/{dag_id}/{view}")
    gated, each = (
        row_of(viewer, name).get_by_role("gridcell") if view == "grid" else node(viewer, name)
        for name in ("gated", "each")
    )
    expect(viewer.get_by_text("gated", exact=True)).to_be_visible()
    demo.trigger(dag_id)
    expect(gated).to_have_accessible_name(re.compile("Running"))
    gate.touch()
    expect(gated).to_have_accessible_name(re.compile("Success"))
    expect(each).to_have_accessible_name(re.compile("2 success"))


def test_the_source_shows_an_edit_and_the_page_says_when_one_breaks_it(demo, viewer, tmp_path):
    dag_id = f"edited_{tmp_path.parent.name}"
    body = f'with make("{dag_id}"): PythonOperator(task_id="t", python_callable=lambda: LIMIT)\n'
    demo.add(dag_id, body + "LIMIT = 1")
    viewer.goto(f"/dags/{dag_id}/code")
    expect(viewer.get_by_text("LIMIT = 1")).to_be_visible()

    demo.write(dag_id, body + "LIMIT = 2")
    expect(viewer.get_by_text("LIMIT = 2")).to_be_visible()
    viewer.get_by_label("Compare with").select_option(index=1)
    expect(viewer.locator("[data-kind=removed]")).to_contain_text("LIMIT = 1")
    expect(viewer.locator("[data-kind=added]")).to_contain_text("LIMIT = 2")

    demo.write(dag_id, body + "LIMIT = 1 / 0")
    expect(viewer.get_by_text(re.compile(r"Line \d+: ZeroDivisionError"))).to_be_visible()
    viewer.get_by_role("button", name="Why no new run?").click()
    expect(viewer.get_by_role("dialog")).to_contain_text("only when it is triggered")
    assert_accessible(viewer)
    demo.write(dag_id, body)


def test_an_old_run_is_drawn_as_its_dag_was_then(demo, viewer, tmp_path):
    dag_id = f"redrawn_{tmp_path.parent.name}"
    demo.add(dag_id, f'with make("{dag_id}"): EmptyOperator(task_id="old")')
    demo.report(demo.trigger(dag_id))
    viewer.goto(f"/dags/{dag_id}/grid")
    demo.write(dag_id, f'with make("{dag_id}"): EmptyOperator(task_id="new")')
    expect(viewer.get_by_role("rowheader")).to_have_text(["new", re.compile("old.*removed")])
    viewer.get_by_role("link", name="Graph").click()
    expect(viewer.get_by_text("Earlier version")).to_be_visible()
    expect(node(viewer, "old")).to_have_accessible_name(re.compile("Success"))
