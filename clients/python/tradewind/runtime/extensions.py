"""Plugins and cluster policies, as each job meets them.

Most deployments have neither, and merely looking for them in full would be a quarter of what a
job costs. So a job first asks the file system whether there is anything to find.
"""

import os
from functools import cache
from importlib.util import find_spec

from tradewind.runtime.bundle import Bundle
from tradewind.sdk import configuration, plugins, policies, providers

_SETTINGS = "airflow_local_settings"
# As `Parsed.read_files` spells them.
PLACES_IN_BUNDLE = ("plugins/", f"{_SETTINGS}.py")


def preload() -> None:
    plugins.preload()
    policies.preload()
    providers.preload()
    _are_installed()
    _places_of_deployment()


@cache
def _are_installed() -> bool:
    extending = plugins.installed_plugins() or plugins.entry_points("airflow.policy")
    return bool(extending) or find_spec(_SETTINGS) is not None


@cache
def _places_of_deployment() -> tuple[str, str]:
    plugins_folder = configuration.conf.get("core", "plugins_folder")
    return plugins_folder, f"{configuration.AIRFLOW_HOME}/config/{_SETTINGS}.py"


def may_exist(bundle: Bundle) -> bool:
    places = list(_places_of_deployment())
    for root in {bundle.code_root, bundle.visible_root}:
        places += [f"{root}/{place}" for place in PLACES_IN_BUNDLE]
    return _are_installed() or any(os.access(place, os.F_OK) for place in places)
