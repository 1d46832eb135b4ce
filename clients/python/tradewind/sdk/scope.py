"""The DAG and the group that new tasks join, and what the loader learns as a file runs."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tradewind.sdk.assets import Asset
    from tradewind.sdk.dag import DAG
    from tradewind.sdk.task_group import TaskGroup

# The DAGs whose `with` blocks are open, innermost last.
open_dags: list["DAG"] = []
# Those that count although no global name may hold them.
registered_dags: list["DAG"] = []
# The DAG file being loaded.
current_file = ""
# Gives the line at which the DAG file stands. It is set only in a parse, where lines are reported.
current_line: Callable[[], int] | None = None
# Until the first XComArg is made, no operator's arguments need to be searched for one.
xcom_args_exist = False
# Those that `@asset` has made, by name.
declared_assets: dict[str, "Asset"] = {}
# For a process that runs several attempts: no other may use what this execution of the DAG file
# has built, or may run in this process at all.
spoils_load = spoils_process = False


class ParsingContext(NamedTuple):
    """The task for which the file is loaded, so that a file of many DAGs can build only one."""

    dag_id: str | None = None
    task_id: str | None = None


parsing_context = ParsingContext()


def get_parsing_context() -> ParsingContext:
    global spoils_load
    spoils_load = True
    return parsing_context


def forget_file() -> None:
    """Before a process executes a further DAG file."""
    global spoils_load, xcom_args_exist
    spoils_load = xcom_args_exist = False
    declared_assets.clear()


def dag_of(dag: "DAG | None", group: "TaskGroup | None") -> "DAG | None":
    """The DAG of something new: the one given, else its group's, else the one that is open."""
    return dag or (group.dag if group else open_dags[-1] if open_dags else None)
