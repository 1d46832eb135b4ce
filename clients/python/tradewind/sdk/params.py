"""Params: a DAG's or a task's inputs, which a run's conf may override."""

import copy
from collections.abc import ItemsView, Iterator, Mapping, MutableMapping, ValuesView
from typing import TYPE_CHECKING, Any

from tradewind.params import validate_value
from tradewind.sdk.exceptions import ParamValidationError
from tradewind.sdk.sentinels import NOTSET
from tradewind.sdk.templates import Resolvable

if TYPE_CHECKING:
    from tradewind.sdk.dag import DAG


class Param:
    """A default, and the JSON Schema (as `schema=` or as keywords) that any value must fit."""

    def __init__(self, default: Any = NOTSET, description: str | None = None, **kwargs: Any):
        self.value = default
        self.description = description
        self.schema: dict[str, Any] = kwargs.get("schema", kwargs)

    @property
    def has_value(self) -> bool:
        return self.value is not NOTSET and self.value is not None

    def check(self, name: str, value: Any) -> None:
        if value is NOTSET:
            raise ParamValidationError(f"The param {name!r} has no default: give it in the conf")
        try:
            validate_value(name, value, self.schema)
        except ValueError as error:
            raise ParamValidationError(str(error)) from None

    def resolve(self, value: Any = NOTSET, suppress_exception: bool = False) -> Any:
        value = self.value if value is NOTSET else value
        try:
            self.check("value", value)
        except ParamValidationError:
            if suppress_exception:
                return None
            raise
        self.value = value
        return value

    def dump(self) -> dict[str, Any]:
        value = None if self.value is NOTSET else self.value
        return {"value": value, "description": self.description, "schema": self.schema}


class ParamsDict(MutableMapping[str, Any]):
    """Holds Params and gives out their values. A plain value set over a Param keeps its schema."""

    def __init__(self, dict_obj: Mapping[str, Any] | None = None) -> None:
        self._params: dict[str, Param] = {}
        if dict_obj:
            self.update(dict_obj)

    def __getitem__(self, name: str) -> Any:
        param = self._params[name]
        if param.value is NOTSET:
            param.check(name, NOTSET)
        return param.value

    def __setitem__(self, name: str, value: Any) -> None:
        if not isinstance(value, Param):
            old = self._params.get(name)
            value = Param(value, old.description, schema=old.schema) if old else Param(value)
        self._params[name] = value

    def __delitem__(self, name: str) -> None:
        del self._params[name]

    def __contains__(self, name: object) -> bool:
        return name in self._params

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    def __repr__(self) -> str:
        return repr(self.dump())

    def items(self) -> ItemsView[str, Param]:
        return self._params.items()

    def values(self) -> ValuesView[Param]:
        return self._params.values()

    def update(self, other: Any = (), /, **kwargs: Any) -> None:
        super().update(other.items() if isinstance(other, ParamsDict) else other, **kwargs)

    def get_param(self, name: str) -> Param:
        return self._params[name]

    def dump(self) -> dict[str, Any]:
        return {name: param.dump()["value"] for name, param in self.items()}

    def validate(self) -> dict[str, Any]:
        for name, param in self.items():
            param.check(name, param.value)
        return self.dump()


def params_of_run(dag_params: Any, task_params: Any, conf: Mapping[str, Any]) -> Any:
    """What a task sees as `params`: the DAG's, then its own, then the run's conf.

    Defaults were checked by the parser, and the conf against the DAG's schemas at the trigger.
    That leaves the conf against the schemas of the task.
    """
    # Either may have been replaced by a plain dict.
    of_dag, of_task = ParamsDict(dag_params), ParamsDict(task_params)
    merged = dict([*of_dag.items(), *of_task.items()])
    for name, param in merged.items():
        if name not in conf:
            if param.value is NOTSET:
                param.check(name, NOTSET)
        elif name not in of_dag or param.schema != of_dag.get_param(name).schema:
            param.check(name, conf[name])
    # A task that edits its params must edit neither its DAG, which may be reused, nor its conf.
    values = {name: _own(param.value) for name, param in merged.items()}
    return values | {k: copy.copy(v) if isinstance(v, list | dict) else v for k, v in conf.items()}


def _own(value: Any) -> Any:
    return copy.deepcopy(value) if isinstance(value, list | dict) else value


class DagParam(Resolvable):
    """An argument of a `@dag` function: its default, unless the run's conf has the name."""

    def __init__(self, current_dag: "DAG", name: str, default: Any = NOTSET) -> None:
        if default is not NOTSET:
            current_dag.params[name] = default
        self._name = name
        self._default = default

    def resolve(self, context: Any) -> Any:
        conf = context["dag_run"].conf or {}
        if self._name in conf:
            return conf[self._name]
        if self._default is NOTSET or isinstance(self._default, Param):
            return context["params"][self._name]
        return self._default
