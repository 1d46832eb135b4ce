"""Work done once in the warm process, so that no fork imports, compiles or caches for itself."""

import ctypes
import gc
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module

from tradewind.limits import KIB, MIB

# Python keeps small objects in pools, each for blocks of one size.
_POOL_BYTES = 16 * KIB
_LARGEST_BLOCK = 512
_MOST_FILLER_BYTES = 1 * MIB
_MALLOC_SIZES = (4096, 520, 120, 24)
_fillers: list[object] = []

# What ordinary DAG files import. Each name is resolved, and with it the code behind it.
_COMMON_IMPORTS = {
    "airflow": ("DAG",),
    "airflow.decorators": ("dag", "task", "task_group"),
    "airflow.exceptions": ("AirflowException", "AirflowFailException", "AirflowSkipException"),
    "airflow.hooks.base": ("BaseHook",),
    "airflow.models": ("DAG", "BaseOperator", "Variable"),
    "airflow.models.baseoperator": ("BaseOperator", "chain"),
    "airflow.models.param": ("Param",),
    "airflow.operators.bash": ("BashOperator",),
    "airflow.operators.bash_operator": ("BashOperator",),
    "airflow.operators.dummy": ("DummyOperator",),
    "airflow.operators.dummy_operator": ("DummyOperator",),
    "airflow.operators.empty": ("EmptyOperator",),
    "airflow.operators.python": ("PythonOperator", "BranchPythonOperator", "get_current_context"),
    "airflow.operators.python_operator": ("PythonOperator",),
    "airflow.providers.standard.operators.bash": ("BashOperator",),
    "airflow.providers.standard.operators.empty": ("EmptyOperator",),
    "airflow.providers.standard.operators.python": ("PythonOperator", "BranchPythonOperator"),
    "airflow.sdk": ("DAG", "Asset", "Param", "TaskGroup", "Variable", "dag", "task", "task_group"),
    "airflow.operators.trigger_dagrun": ("TriggerDagRunOperator",),
    "airflow.sensors.base": ("BaseSensorOperator",),
    "airflow.sensors.date_time": ("DateTimeSensor",),
    "airflow.sensors.external_task": ("ExternalTaskSensor",),
    "airflow.sensors.python": ("PythonSensor",),
    "airflow.utils.dates": ("days_ago",),
    "airflow.utils.state": ("State",),
    "airflow.utils.task_group": ("TaskGroup",),
    "airflow.utils.trigger_rule": ("TriggerRule",),
    "tradewind.schedules.specs": (),
    "cron_descriptor": (),
    "jinja2.ext": (),
}


def import_common_modules() -> None:
    for name, attributes in _COMMON_IMPORTS.items():
        module = import_module(name)
        for attribute in attributes:
            getattr(module, attribute)


def fill_holes_in_heap() -> None:
    """Take up the free blocks that imports have left all over the heap.

    A fork would put its new objects in them, and copy a page for nearly each. Now they go side by
    side on a few fresh pages.
    """
    gc.collect()
    makers: dict[int, Callable[[], object]] = {16: object, 32: partial(complex, 0, 1)}
    for size in range(48, _LARGEST_BLOCK + 1, 16):
        makers[size] = partial(bytes, size - sys.getsizeof(b""))
    for size, make in makers.items():
        pool = in_pool = 0
        for _ in range(_MOST_FILLER_BYTES // size):
            _fillers.append(make())
            previous, pool = pool, id(_fillers[-1]) // _POOL_BYTES
            in_pool = in_pool + size if pool == previous else 0
            if in_pool > _POOL_BYTES // 2:  # Only a new pool has this much room.
                break
    _fill_holes_of_malloc()


def _fill_holes_of_malloc() -> None:
    malloc = ctypes.CDLL(None).malloc
    malloc.restype, malloc.argtypes = ctypes.c_size_t, [ctypes.c_size_t]
    for size in _MALLOC_SIZES:
        address = in_a_row = 0
        for _ in range(_MOST_FILLER_BYTES // size):
            previous, address = address, malloc(size)
            in_a_row = in_a_row + size if 0 < address - previous <= 2 * size else 0
            if in_a_row > 2 * _POOL_BYTES:
                break
