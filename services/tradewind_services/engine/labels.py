"""What DAGs are looked up by, kept as text beside each version so that no list opens its spec."""

import json

from tradewind.internal.v1.dag_spec_pb2 import DagSpec
from tradewind.internal.v1.schedule_pb2 import AssetCondition, AssetRef

# Followed by "schedule", "inlet" or "outlet", the asset's name and URI, and the task's id.
ASSET_LABEL = "asset"
ALIAS_LABEL = "alias"
# In the same shape: the kind of link, the other DAG's id, nothing, and the task's id.
LINK_LABEL = "link"


def named_assets(condition: AssetCondition) -> list[AssetRef]:
    own = [condition.asset] if condition.HasField("asset") else []
    parts = (*condition.all.conditions, *condition.any.conditions)
    return own + [asset for part in parts for asset in named_assets(part)]


def label(*words: str) -> str:
    """Quotes inside a word are escaped, so this is found in `labels_of` only as a whole label."""
    return json.dumps(words)


def labels_of(spec: DagSpec) -> str:
    """A JSON list of labels."""
    uses = [("schedule", asset, "") for asset in named_assets(spec.schedule.assets)]
    for task in spec.tasks:
        uses += [("inlet", asset, task.task_id) for asset in task.inlets]
        uses += [("outlet", asset, task.task_id) for asset in task.outlets]
    labels = [label("tag", tag) for tag in spec.tags]
    labels += [label("name", spec.display_name)] if spec.display_name else []
    labels += [label("owner", owner) for owner in spec.owners]
    labels += [
        label(ALIAS_LABEL if asset.is_alias else ASSET_LABEL, use, asset.name, asset.uri, task_id)
        for use, asset, task_id in uses
    ]
    labels += [
        label(LINK_LABEL, link.kind, link.dag_id, "", task.task_id)
        for task in spec.tasks
        for link in task.dag_links
    ]
    return f"[{', '.join(labels)}]"
