import { address } from "@/data/addresses";

export function assetAddress(asset: { team: string; name: string }): string {
  return address(["assets", asset.team, asset.name]);
}

export const dagNodeId = (dagId: string) => `dag:${dagId}`;
export const assetNodeId = (asset: { team: string; name: string }) =>
  `asset:${asset.team}/${asset.name}`;

/** The graph across DAGs, at this node. */
export function dependenciesAddress(nodeId: string): string {
  return address(["dependencies"], { focus: nodeId });
}
