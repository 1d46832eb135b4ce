import { ChevronDown, CircleCheck, CircleX } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button, type ButtonProps } from "@/kit/Button";
import { Menu, MenuItem } from "@/kit/Menu";

export type Mark = "success" | "failed";

interface Props extends Pick<ButtonProps, "size"> {
  children(mark: Mark, close: () => void): ReactNode;
}

/** Its children are the dialog for the state that was chosen. */
export function MarkMenu({ size, children }: Props) {
  const [mark, setMark] = useState<Mark>();
  const trigger = (
    <Button size={size}>
      Mark as
      <ChevronDown size={14} className="muted" />
    </Button>
  );
  return (
    <>
      <Menu trigger={trigger}>
        <MenuItem icon={CircleCheck} onSelect={() => setMark("success")}>
          Success…
        </MenuItem>
        <MenuItem icon={CircleX} onSelect={() => setMark("failed")}>
          Failed…
        </MenuItem>
      </Menu>
      {mark && children(mark, () => setMark(undefined))}
    </>
  );
}
