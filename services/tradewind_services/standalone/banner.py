"""What standalone says once it is ready."""

import shlex
import shutil
import sys
from pathlib import Path

from tradewind.owner_link import LIFETIME_SECONDS, new_link
from tradewind.standalone_state import StandaloneState


def banner(home: Path, dags_folder: Path, state: StandaloneState) -> str:
    installed = Path(sys.executable).with_name("tradewind")
    on_path = shutil.which("tradewind") == str(installed)
    command = "tradewind" if on_path or not installed.exists() else shlex.quote(str(installed))
    is_default_home = home == Path("~/.tradewind").expanduser()
    export = "" if is_default_home else f"  export TRADEWIND_HOME={shlex.quote(str(home))}\n"
    return f"""
Tradewind is ready.

  Web UI      {new_link(state.http_url, state.owner_link_key)}
  DAG folder  {dags_folder}
  gRPC API    {state.grpc_address}
  Metrics     {state.http_url}/metrics
  Home        {home}

The link signs you in once, within {LIFETIME_SECONDS // 60} minutes. In another terminal:

{export}  {command} dags list
  {command} dags trigger DAG_ID --wait
  {command} ui    # a new link

Standalone serves every team as your own user: any DAG can read all that you can, other teams'
secrets included. docs/security.md says how to keep teams apart. Ctrl-C stops everything.
"""
