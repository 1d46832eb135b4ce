"""`@asset`: an asset, and a DAG of one task that updates it."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

from tradewind.schedules.assets import AssetAll, BaseAsset
from tradewind.sdk import scope
from tradewind.sdk.assets.definitions import Asset, resolve
from tradewind.sdk.dag import DAG
from tradewind.sdk.operators.python import PythonOperator

Function = Callable[..., Any]

_PROVIDED = ("self", "context", "outlet_events")


class _AssetMainOperator(PythonOperator):
    def __init__(self, function: Function, outlets: list[BaseAsset]) -> None:
        self._wanted = []
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(
                    f"The @asset function {function.__name__} cannot take {parameter}. Each of its "
                    "parameters names an asset, or is self, context or outlet_events."
                )
            if name in _PROVIDED or parameter.default is parameter.empty:
                self._wanted.append(name)
        super().__init__(
            task_id=function.__name__,
            python_callable=function,
            inlets=[Asset.ref(name=name) for name in self._wanted if name not in _PROVIDED],
            outlets=outlets,
        )

    def determine_kwargs(self, context: Any) -> dict[str, Any]:
        provided = {
            "self": self.outlets[0],
            "context": context,
            "outlet_events": context["outlet_events"],
        }
        return {
            name: provided[name]
            if name in provided
            else resolve(Asset.ref(name=name), scope.declared_assets.values())
            for name in self._wanted
        }


def _build_dag(
    function: Any, outlets: list[BaseAsset], dag_id: str, options: dict[str, Any]
) -> None:
    # A function's parameters name assets, which its own file most often declares.
    scope.declared_assets.update({each.name: each for each in outlets if isinstance(each, Asset)})
    scope.spoils_load = True
    options = options | {"dag_id": options.get("dag_id") or dag_id}
    with DAG(**options, catchup=False):
        if hasattr(function, "override"):  # It is a @task.
            function.override(outlets=outlets)()
        else:
            _AssetMainOperator(function, outlets)


class asset:
    """Takes the arguments of `Asset`, a `schedule`, and further arguments of `DAG`."""

    def __init__(
        self,
        *,
        schedule: object,
        name: str | None = None,
        uri: object = None,
        group: str | None = None,
        extra: dict[str, Any] | None = None,
        watchers: list[Any] | None = None,
        **options: Any,
    ) -> None:
        self._name = name
        self._details: dict[str, Any] = {
            "uri": uri,
            "group": group,
            "extra": extra,
            "watchers": watchers,
        }
        self._options = options | {"schedule": schedule}

    def __call__(self, function: Function) -> Asset:
        defined = Asset(self._name or function.__name__, **self._details)
        _build_dag(function, [defined], defined.name, self._options)
        return defined

    @staticmethod
    def multi(
        *, schedule: object, outlets: Collection[BaseAsset], **options: Any
    ) -> Callable[[Function], BaseAsset]:
        """One task that updates several assets."""
        if not outlets:
            raise ValueError("@asset.multi needs at least one asset in `outlets`.")

        def define(function: Function) -> BaseAsset:
            _build_dag(function, list(outlets), function.__name__, options | {"schedule": schedule})
            return AssetAll(*outlets)

        return define
