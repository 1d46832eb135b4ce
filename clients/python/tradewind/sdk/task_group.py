"""Groups of tasks, which share a prefix, defaults and edges."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from tradewind.rules import is_airflow_3
from tradewind.sdk import scope
from tradewind.sdk.exceptions import AirflowException, DuplicateTaskIdFound
from tradewind.sdk.graph import Node
from tradewind.sdk.ids import validate_key

if TYPE_CHECKING:
    from tradewind.sdk.dag import DAG
    from tradewind.sdk.loops import LoopTaskGroup
    from tradewind.sdk.mapping import MappedTaskGroup
    from tradewind.sdk.task import Task


class TaskGroup(Node):
    # The mapped group and the loop that this one is, or is inside.
    mapped_group: "MappedTaskGroup | None" = None
    enclosing_loop: "LoopTaskGroup | None" = None

    def __init__(
        self,
        group_id: str | None,
        prefix_group_id: bool = True,
        parent_group: "TaskGroup | None" = None,
        dag: "DAG | None" = None,
        default_args: Mapping[str, Any] | None = None,
        tooltip: str = "",
        ui_color: str = "CornflowerBlue",
        ui_fgcolor: str = "#000",
        add_suffix_on_collision: bool = False,
        group_display_name: str = "",
        doc_md: str | None = None,
    ) -> None:
        """The group whose id is None is a DAG's root, which holds all the others."""
        dag = scope.dag_of(dag, parent_group)
        if dag is None:
            raise AirflowException(
                f"Group {group_id!r} belongs to no DAG: create it inside `with DAG(...)` or pass "
                "`dag=`"
            )
        self.dag: DAG = dag
        self.children: dict[str, Task | TaskGroup] = {}
        self._sources: list[Task] = []
        self.default_args: dict[str, Any] = dict(default_args or {})
        self.group_id = self.label = group_id
        self.parent_group: TaskGroup | None = None
        self.prefix_group_id = prefix_group_id
        # What the ids of its children begin with.
        self.id_prefix = ""
        self.tooltip = tooltip
        self.ui_color = ui_color
        self.ui_fgcolor = ui_fgcolor
        self.group_display_name = group_display_name
        self.doc_md = doc_md
        if group_id is not None:
            self._join_dag(group_id, parent_group or dag.open_group, add_suffix_on_collision)

    def _join_dag(self, name: str, parent: "TaskGroup", may_add_suffix: bool) -> None:
        if self.prefix_group_id:
            validate_key(name, kind="group id")
        dag = self.dag
        # Airflow 2 also numbers a nested group whose own name is taken at the top.
        if may_add_suffix and not is_airflow_3() and name in dag.used_ids:
            name = dag.suffixes.next_free(name, "", dag.used_ids)
        if parent.id_prefix + name in dag.used_ids:
            if not may_add_suffix:
                raise DuplicateTaskIdFound(
                    f"DAG {dag.dag_id!r} already has a task or group {parent.id_prefix + name!r}"
                )
            name = dag.suffixes.next_free(name, parent.id_prefix, dag.used_ids)
        self.label = name
        self.group_id = group_id = parent.id_prefix + name
        self.id_prefix = f"{group_id}." if self.prefix_group_id else ""
        self.parent_group = parent
        self.default_args = {**parent.default_args, **self.default_args}
        self.mapped_group, self.enclosing_loop = parent.mapped_group, parent.enclosing_loop
        parent.children[group_id] = dag.task_group_dict[group_id] = self

    def __enter__(self) -> Self:
        self._outer = self.dag.open_group
        self.dag.open_group = self
        # A group that was given its DAG opens that too.
        scope.open_dags.append(self.dag)
        return self

    def __exit__(self, *exception: object) -> None:
        scope.open_dags.pop()
        self.dag.open_group = self._outer

    def __iter__(self) -> Iterator["Task"]:
        for child in self.children.values():
            if isinstance(child, TaskGroup):
                yield from child
            else:
                yield child

    iter_tasks = __iter__

    def __getitem__(self, label: str) -> "Task | TaskGroup":
        return self.children[self.child_id(label)]

    get_child_by_label = __getitem__

    def __repr__(self) -> str:
        return f"<TaskGroup: {self.group_id}>"

    @property
    def node_id(self) -> str | None:
        return self.group_id

    @property
    def task_group(self) -> "TaskGroup | None":
        return self.parent_group

    @property
    def dag_id(self) -> str:
        return self.dag.dag_id

    @property
    def is_root(self) -> bool:
        return self.group_id is None

    def child_id(self, label: str) -> str:
        return self.id_prefix + label

    def add(self, task: "Task") -> "Task":
        """Move a task into this group. It keeps its id."""
        self.dag.add_task(task)
        if task.task_group:
            del task.task_group.children[task.task_id]
        self.hold_task(task)
        return task

    def defaults_with(self, own: Mapping[str, Any] | None) -> Mapping[str, Any]:
        """The `default_args` of a task in this group that has these of its own."""
        of_dag = self.dag.default_args
        if self.default_args or (own and own is not of_dag):
            return {**of_dag, **self.default_args, **(own or {})}
        return of_dag

    def hold_task(self, task: "Task") -> None:
        self.children[task.task_id] = task
        task.task_group = self
        if self.mapped_group or self.enclosing_loop:
            task._mapped_group, task._loop_group = self.mapped_group, self.enclosing_loop

    def has_task(self, task: "Task") -> bool:
        return any(member.task_id == task.task_id for member in self)

    def get_task_group_dict(self) -> dict[str, "TaskGroup"]:
        found = {self.group_id: self} if self.group_id else {}
        for child in self.children.values():
            if isinstance(child, TaskGroup):
                found |= child.get_task_group_dict()
        return found

    @property
    def roots(self) -> list["Task"]:
        members = {task.task_id: task for task in self}
        return [t for t in members.values() if members.keys().isdisjoint(t.upstream_task_ids)]

    @property
    def leaves(self) -> list["Task"]:
        """The last tasks that do work: what follows a group does not wait for its teardowns."""
        members = {task.task_id: task for task in self}
        if not members and is_airflow_3():
            # What follows an empty group follows what came before it.
            return self._sources

        def later(task: "Task") -> list["Task"]:
            return [members[each] for each in task.downstream_task_ids if each in members]

        def only_tidies_up(task: "Task") -> bool:
            after = later(task)
            return bool(task.is_teardown) and (not after or any(map(only_tidies_up, after)))

        def is_last(task: "Task") -> bool:
            after = later(task)
            if task.is_teardown or not after:
                return not task.is_teardown
            tidying = all(each.is_teardown for each in after) and any(map(only_tidies_up, after))
            return tidying and not task.is_setup

        return [task for task in members.values() if is_last(task)]

    def _note_sources(self, sources: Sequence["Task"]) -> None:
        self._sources += sources

    def _note_relative(self, other: Node, is_upstream: bool, was_asked: bool) -> None:
        task_ids = self.upstream_task_ids if is_upstream else self.downstream_task_ids
        if isinstance(other, TaskGroup):
            group_ids = self.upstream_group_ids if is_upstream else self.downstream_group_ids
            group_ids.add(other.group_id)
            # As in Airflow, of two groups only the one that was not asked learns the other's tasks.
            if was_asked:
                return
        if isinstance(other, Node):
            task_ids.update(task.task_id for task in (other.leaves if is_upstream else other.roots))

    # What the group itself has been joined to. Libraries that build DAGs add edges by these.

    @cached_property
    def upstream_task_ids(self) -> set[str]:
        return set()

    @cached_property
    def downstream_task_ids(self) -> set[str]:
        return set()

    @cached_property
    def upstream_group_ids(self) -> set[str | None]:
        return set()

    @cached_property
    def downstream_group_ids(self) -> set[str | None]:
        return set()

    def get_roots(self) -> list["Task"]:
        return self.roots

    def get_leaves(self) -> list["Task"]:
        return self.leaves
