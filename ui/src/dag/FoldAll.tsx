import { ChevronsDownUp, ChevronsUpDown } from "lucide-react";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { IconButton } from "@/kit/Button";
import { useFolding } from "./useFolding";

export function FoldAll({ dag }: { dag: Dag }) {
  const { openIds, setAll } = useFolding(dag);
  if (!dag.groups.length) return null;
  const areOpen = openIds.size === dag.groups.length;
  return (
    <IconButton
      variant="default"
      icon={areOpen ? ChevronsDownUp : ChevronsUpDown}
      label={areOpen ? "Fold all groups" : "Open all groups"}
      onClick={() => setAll(!areOpen)}
    />
  );
}
