import { RotateCcw } from "lucide-react";
import { useCan } from "@/data/caller";
import type { ButtonProps } from "@/kit/Button";
import { DialogButton } from "./DialogButton";
import { ClearDialog } from "./dialogs";

interface Props extends Pick<ButtonProps, "variant" | "size"> {
  dagId: string;
  runId: string;
  team: string;
}

export function ClearRunButton({ dagId, runId, team, size = "small", variant }: Props) {
  if (!useCan()("runs.edit", team, dagId)) return null;
  return (
    <DialogButton label="Clear" icon={RotateCcw} size={size} variant={variant}>
      {(close) => <ClearDialog target={{ dagId, runId }} onClose={close} />}
    </DialogButton>
  );
}
