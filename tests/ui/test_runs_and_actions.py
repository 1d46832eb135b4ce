"""What broke, why, and what to press: a run's and a task's pages, logs, and every action."""

import json
import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.standalone.running import eventually
from tests.ui.harness import address_of, assert_accessible

DAGS = r"""
import logging
from airflow.sdk import Param

with make("breaks"):
    @task
    def parse(ti):
        if ti.try_number == 1:
            raise ValueError("row 7 has no amount")
        print("all rows parsed")
        return 2**63 + 1

    EmptyOperator(task_id="fetch") >> parse() >> BashOperator(task_id="store", bash_command="true")

with make("asks", params={
    "count": Param(3, type="integer", minimum=1, maximum=10, title="How many"),
    "code": Param("AB", type="string", pattern="^[A-Z]+$", section="Details"),
    "colour": Param("red", enum=["red", "green"], values_display={"green": "Leaf green"}),
    "after": Param(None, type=["null", "string"], format="date", section="Details"),
    "account": 2**63 + 1,
    "rate": 1.0,
}):
    EmptyOperator(task_id="only")

with make("fills", schedule="@daily", end_date=datetime(2020, 1, 2), catchup=True,
          is_paused_upon_creation=True):
    @task
    def fill(params, ds):
        if ds == "2019-06-01":
            wait_for("FOLDER/filled")
    fill()

with make("batch"):
    @task
    def work(dag_run):
        wait_for(dag_run.conf["until"])
    work()

with make("talks"):
    @task
    def talk():
        print("::group::Setting up\nthe inner detail\n::endgroup::")
        print("\x1b[32mgreen\x1b[0m <b>text</b>")
        print("".join(f"row {n:06} of the table\n" for n in range(200_000)), end="")
        logging.warning("disk is nearly full")
        print("waiting for more", flush=True)
        wait_for("FOLDER/talked")
        raise OSError("disk is full")
    talk()

with make("squares"):
    @task
    def square(n):
        return n * n
    square.expand(n=[2, 3])
"""


@pytest.fixture(scope="module")
def folder(demo, tmp_path_factory):
    """Tasks wait for files to appear in it."""
    folder = tmp_path_factory.mktemp("gates")
    demo.write("runs_and_actions", DAGS.replace("FOLDER", str(folder)))
    demo.wait_for_dags("breaks", "squares")
    return folder


pytestmark = pytest.mark.usefixtures("folder")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).first.click()


def header(page):
    return page.locator("main header")


def test_a_failure_is_two_clicks_from_home_and_succeeds_live_once_cleared(admin, demo):
    demo.report(demo.trigger("breaks"))
    admin.goto("/")
    admin.get_by_role("link", name="breaks", exact=True).first.click()
    expect(admin.get_by_role("heading", name="1 task failed")).to_be_visible()
    expect(admin.get_by_text('raise ValueError("row 7 has no amount")')).to_be_visible()
    admin.get_by_role("link", name="Open the log").click()
    log = admin.get_by_role("region", name="Log", exact=True)
    expect(log.get_by_text("ValueError: row 7 has no amount")).to_be_in_viewport()

    admin.evaluate("window.wasNotReloaded = true")
    press(admin, "Clear")
    dialog = admin.get_by_role("dialog")
    expect(dialog.get_by_role("listitem")).to_have_text([re.compile("parse"), re.compile("store")])
    dialog.get_by_label("Upstream tasks").check()
    expect(dialog.get_by_role("status")).to_have_text("3 task instances will change")
    assert_accessible(admin)
    press(dialog, "Clear")
    expect(header(admin).get_by_text("Success")).to_be_visible()
    expect(log).to_contain_text("all rows parsed")
    admin.get_by_role("link", name="XComs").click()
    expect(admin.get_by_text(str(2**63 + 1))).to_be_visible()
    admin.get_by_role("link", name="Attempts").click()
    expect(admin.get_by_role("row", name="Try 1")).to_contain_text("row 7 has no amount")
    admin.get_by_role("link", name=re.compile("^manual__")).click()
    expect(header(admin).get_by_text("Success")).to_be_visible()
    assert admin.evaluate("window.wasNotReloaded")


def test_the_trigger_form_refuses_bad_values_and_keeps_step_with_its_json(admin, demo):
    admin.goto("/dags/asks")
    press(admin, "Trigger")
    dialog = admin.get_by_role("dialog")
    count, code = dialog.get_by_label("How many"), dialog.get_by_label("code")
    editor = dialog.get_by_role("textbox", name="Conf as JSON")
    count.fill("11")
    press(dialog, "Trigger")
    expect(count).to_have_accessible_description(re.compile("It must be at most 10"))
    expect(editor).to_contain_text('"count": 11')
    # Only the server knows Python's patterns.
    count.fill("4")
    code.fill("ab")
    press(dialog, "Trigger")
    expect(code).to_have_accessible_description(re.compile("does not match"))
    assert_accessible(admin)
    assert list(demo.client.list_runs("asks")) == []

    code.fill("XY")
    dialog.get_by_label("colour").select_option(label="Leaf green")
    # As on a busy page, where both clicks of a double click arrive before it is drawn again.
    dialog.get_by_role("button", name="Trigger").evaluate(
        """button => [1, 2].forEach(detail => button.dispatchEvent(
            new MouseEvent("click", {detail, bubbles: true, cancelable: true})))"""
    )
    expect(header(admin).get_by_text("Success")).to_be_visible()
    assert len(list(demo.client.list_runs("asks"))) == 1
    conf = {"count": 4, "code": "XY", "colour": "green", "after": None, "account": 2**63 + 1}
    assert json.loads(demo.latest_run("asks").conf_json, parse_float=str) == conf | {"rate": "1.0"}

    press(admin, "More actions")
    admin.get_by_role("menuitem", name="Trigger again with this conf").click()
    expect(code).to_have_value("XY")
    editor.fill('{"count": 9')
    expect(count).to_be_disabled()
    editor.fill('{"count": 9}')
    expect(count).to_have_value("9")


def test_unpausing_and_backfilling_show_their_dates_first(admin, demo, folder):
    admin.goto("/dags/fills")
    admin.get_by_role("switch", name="fills is active").click()
    dialog = admin.get_by_role("dialog")
    expect(dialog.get_by_role("listitem")).to_contain_text(["2020-01-01", "2020-01-02"])
    assert_accessible(admin)
    press(dialog, "Unpause")
    eventually(lambda: sum(run.HasField("ended_at") for run in demo.client.list_runs("fills")) == 2)

    def backfill(first, last, summary):
        press(admin, "Backfill")
        dialog.get_by_label("From").fill(f"{first}T00:00")
        dialog.get_by_label("To, inclusive").fill(f"{last}T00:00")
        dialog.get_by_label("Runs at once").fill("1")
        expect(dialog.get_by_role("status")).to_have_text(summary)

    backfill("2019-12-30", "2020-01-01", "3 dates: 2 new, 1 left as is")
    assert_accessible(admin)
    press(dialog, "Start 2 runs")
    expect(admin.get_by_text("3 of 3 dates: 2 succeeded, 1 left as is")).to_be_visible()
    expect(admin.get_by_text("Completed")).to_be_visible()

    backfill("2019-06-01", "2019-06-05", "5 dates: 5 new")
    press(dialog, "Start 5 runs")
    press(admin, "Pause")
    expect(admin.get_by_role("button", name="Resume")).to_be_visible()
    assert_accessible(admin)
    press(admin, "Cancel")
    press(dialog, "Stop the backfill")
    (folder / "filled").touch()
    expect(admin.get_by_text("1 of 5 dates: 1 succeeded")).to_be_visible()
    dates = [run.logical_date.ToDatetime(UTC) for run in demo.client.list_runs("fills")]
    assert [date for date in dates if date.month == 6] == [datetime(2019, 6, 1, tzinfo=UTC)]


def test_a_bulk_action_reports_the_rows_that_were_refused(admin, demo, folder):
    for run_id in ("first", "second"):
        demo.report(demo.trigger("batch", run_id=run_id, conf={"until": str(folder)}))
    busy = demo.trigger("batch", run_id="busy", conf={"until": str(folder / "never")})
    admin.goto("/runs?dag=batch")
    expect(admin.get_by_text("3 runs")).to_be_visible()
    admin.get_by_label("Select all rows").check()
    press(admin, "Delete")
    dialog = admin.get_by_role("dialog")
    press(dialog, "Delete")
    expect(dialog.get_by_role("heading")).to_have_text("Delete: done for 2 of 3 runs")
    expect(dialog.get_by_role("listitem")).to_contain_text(["batch · busy"])
    assert_accessible(admin)
    press(dialog, "Done")
    assert [run.run_id for run in demo.client.list_runs("batch")] == ["busy"]

    expect(admin.get_by_text("1 run selected")).to_be_visible()
    press(admin, "Mark as failed")
    expect(dialog.get_by_role("listitem")).to_contain_text(["work"])
    press(dialog, "Mark as failed")
    assert demo.report(busy)["state"] == "failed"


def test_a_long_log_is_followed_searched_and_never_held_whole(admin, demo, folder):
    run = demo.trigger("talks")
    admin.goto(address_of(run, "talk"))
    log = admin.get_by_role("region", name="Log", exact=True)
    lines = log.locator("[data-line]")
    expect(log.get_by_text("waiting for more")).to_be_in_viewport()
    (folder / "talked").touch()
    expect(log.get_by_text("OSError: disk is full")).to_be_in_viewport()
    assert lines.count() <= 2000

    search = admin.get_by_label("Search the log")
    search.fill("ROW 12345")
    expect(admin.get_by_text("1 of 10 lines")).to_be_visible()
    search.press("Enter")
    found = log.locator("[aria-current]")
    expect(found).to_have_text("row 123451 of the table")
    assert_accessible(admin)
    admin.reload()
    expect(found).to_have_text("row 123451 of the table")
    expect(found).to_be_in_viewport()

    # Lines that are read on the way up join on above, and what is in view stays there.
    top = lines.first.text_content()
    log.evaluate("log => { log.scrollTop = 0 }")
    expect(lines.first).not_to_have_text(top)
    expect(log.get_by_text(top)).to_be_in_viewport()
    numbers = [int(text.split()[1]) for text in lines.all_text_contents()]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))

    admin.goto(address_of(run, "talk") + "?level=warning")
    expect(found).to_contain_text("WARNING disk is nearly full")
    press(admin, "Go to the start")
    expect(log.get_by_text("green <b>text</b>", exact=True)).to_be_visible()
    expect(log).not_to_contain_text("the inner detail")
    log.get_by_role("button", name="Setting up").click()
    expect(log).to_contain_text("the inner detail")
    with admin.expect_download() as download:
        admin.get_by_role("link", name="Download the log").click()
    assert download.value.path().read_bytes().count(b" of the table\n") == 200_000


def test_a_mapped_instance_is_noted_and_marked_alone(admin, demo):
    run = demo.trigger("squares")
    demo.report(run)
    admin.goto(address_of(run, "square"))
    admin.get_by_role("link", name="square[1]").click()
    admin.get_by_role("link", name="Details").click()
    press(admin, "Add a note")
    dialog = admin.get_by_role("dialog")
    dialog.get_by_role("textbox").fill("Nine is wrong")
    press(dialog, "Save")
    expect(header(admin)).to_contain_text("Note: Nine is wrong")
    press(admin, "Mark as")
    admin.get_by_role("menuitem", name="Failed").click()
    expect(dialog.get_by_role("listitem")).to_contain_text(["square[1]"])
    assert_accessible(admin)
    press(dialog, "Mark as failed")
    expect(header(admin).get_by_text("Failed")).to_be_visible()
    assert [task["state"] for task in demo.report(run)["tasks"]] == ["success", "failed"]


def test_a_waiting_task_says_why(viewer, demo):
    viewer.goto(address_of(demo.latest_run("partner_feed")))
    viewer.get_by_role("link", name="fetch_rates").first.click()
    expect(viewer.get_by_text("Why it is waiting")).to_be_visible()
    expect(viewer.get_by_text(re.compile("Try 1 of 4 failed, and the next is due"))).to_be_visible()
