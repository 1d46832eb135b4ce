import { Play, Trash2 } from "lucide-react";
import { useState } from "react";
import { useCan } from "@/data/caller";
import { type Run, RunState } from "@/gen/tradewind/v1/resources_pb";
import type { ButtonProps } from "@/kit/Button";
import { Menu, MenuItem } from "@/kit/Menu";
import { ClearRunButton } from "./ClearRunButton";
import { DeleteRunDialog, MarkRunDialog, TriggerDialog } from "./dialogs";
import { MarkMenu } from "./MarkMenu";

export function RunActions({ run, size = "normal" }: { run: Run } & Pick<ButtonProps, "size">) {
  const { dagId, runId, team } = run;
  const can = useCan();
  const [open, setOpen] = useState<"trigger" | "delete">();
  const close = () => setOpen(undefined);
  const mayTrigger = can("runs.create", team, dagId);
  const mayDelete = can("runs.delete", team, dagId);
  const variant = run.state === RunState.FAILED ? "primary" : "default";
  return (
    <>
      <ClearRunButton dagId={dagId} runId={runId} team={team} size={size} variant={variant} />
      {can("runs.edit", team, dagId) && (
        <MarkMenu size={size}>
          {(mark, close) => <MarkRunDialog run={run} mark={mark} onClose={close} />}
        </MarkMenu>
      )}
      {(mayTrigger || mayDelete) && (
        <Menu>
          {mayTrigger && (
            <MenuItem icon={Play} onSelect={() => setOpen("trigger")}>
              Trigger again with this conf…
            </MenuItem>
          )}
          {mayDelete && (
            <MenuItem icon={Trash2} danger onSelect={() => setOpen("delete")}>
              Delete run…
            </MenuItem>
          )}
        </Menu>
      )}
      {open === "trigger" && <TriggerDialog dagId={dagId} conf={run.confJson} onClose={close} />}
      {open === "delete" && <DeleteRunDialog run={run} onClose={close} />}
    </>
  );
}
