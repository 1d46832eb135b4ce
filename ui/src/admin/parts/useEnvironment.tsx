import { useState } from "react";
import { useCan } from "@/data/caller";
import { usePagedRpc } from "@/data/rpc";
import { BundleService } from "@/gen/tradewind/v1/bundle_service_pb";
import { ChoiceField } from "./Form";

/** A test or a query must name a bundle if the team's differ in their Python environments. */
export function useEnvironment(team: string) {
  const enabled = useCan()("bundles.read", team);
  const { items } = usePagedRpc(BundleService.method.listBundles, { team }, (r) => r.bundles, {
    all: true,
    enabled,
  });
  const [chosen, choose] = useState("");
  if (new Set(items.map((each) => each.environment)).size < 2) return { bundle: "" };
  const names = items.map((each) => each.name);
  const bundle = names.includes(chosen) ? chosen : (names[0] ?? "");
  const field = (
    <ChoiceField label="With the packages of" options={names} value={bundle} onChange={choose} />
  );
  return { bundle, field };
}
