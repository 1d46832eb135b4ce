"""What the browser tests work with."""

from functools import cache
from pathlib import Path
from urllib.parse import quote

from loadtests.demo.browser import settle
from loadtests.demo.deployment import Demo
from tests.directory.helper import Directory
from tests.e2e.deployment import Deployment

_AXE = Path(__file__).parents[2] / "ui/node_modules/axe-core/axe.min.js"
_RUN_AXE = """async (only) => {
  const options = { resultTypes: ["violations"], preload: false, runOnly: only ?? undefined };
  const { violations } = await axe.run(options);
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id} (${nodes.length}): ${nodes[0].html} ${nodes[0].failureSummary}`);
}"""


class Site(Demo):
    """The demo, with the ways in which other tests feed a deployment."""

    write, add, wait_for_dags = Deployment.write, Deployment.add, Deployment.wait_for_dags
    trigger, report, results = Deployment.trigger, Deployment.report, Deployment.results

    def __init__(self, folder):
        super().__init__(folder)
        self.directory = Directory(self.database)


def address_of(run, task_id=None, map_index=None):
    address = f"/dags/{run.dag_id}/runs/{quote(run.run_id, '')}"
    address += f"/tasks/{task_id}" if task_id else ""
    return address if map_index is None else f"{address}/mapped/{map_index}"


def go(page, address):
    """As a link within the application does, which is quicker than loading it again."""
    if page.url == "about:blank":
        page.goto(address)
    else:
        page.evaluate("address => history.pushState(null, '', address)", address)
    settle(page)


def note_faults(context, url, faults):
    """Chromium reports a violation of the content security policy as an error on the console."""

    def on_request(request):
        if not request.url.startswith((f"{url}/", f"blob:{url}/")):
            faults.append(f"A request to {request.url}")

    def on_dialog(dialog):
        faults.append(f"A script opened a dialog: {dialog.message}")
        dialog.dismiss()

    context.on("request", on_request)
    context.on("dialog", on_dialog)
    context.on("weberror", lambda error: faults.append(str(error.error.stack or error.error)))
    context.on("console", lambda line: line.type == "error" and faults.append(line.text))


@cache
def _axe_source():
    return _AXE.read_text()


def accessibility_faults(page, only=None):
    """What axe-core finds serious or critical in the page as it is now, by all rules or one."""
    settle(page)
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"() => {{ {_axe_source()} }}")
    return page.evaluate(_RUN_AXE, only)


def assert_accessible(page):
    assert accessibility_faults(page) == []
