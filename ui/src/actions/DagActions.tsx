import { Trash2 } from "lucide-react";
import { useState } from "react";
import { useCan } from "@/data/caller";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { Menu, MenuItem } from "@/kit/Menu";
import { BackfillButton } from "./BackfillButton";
import { DeleteDagDialog } from "./dialogs";
import { TriggerButton } from "./TriggerButton";

export function DagActions({ dag }: { dag: Dag }) {
  const can = useCan();
  const [isDeleting, setDeleting] = useState(false);
  return (
    <>
      <BackfillButton dag={dag} />
      <TriggerButton dag={dag} />
      {can("dags.delete", dag.team, dag.dagId) && (
        <Menu>
          <MenuItem icon={Trash2} danger onSelect={() => setDeleting(true)}>
            Delete DAG…
          </MenuItem>
        </Menu>
      )}
      {isDeleting && <DeleteDagDialog dagId={dag.dagId} onClose={() => setDeleting(false)} />}
    </>
  );
}
