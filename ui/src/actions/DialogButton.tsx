import type { LucideIcon } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button, type ButtonProps, IconButton } from "@/kit/Button";

interface Props extends Pick<ButtonProps, "variant" | "size"> {
  label: string;
  icon: LucideIcon;
  /** Only the icon. */
  compact?: boolean;
  children(close: () => void): ReactNode;
}

export function DialogButton({ label, compact, children, ...look }: Props) {
  const [isOpen, setOpen] = useState(false);
  const onClick = () => setOpen(true);
  return (
    <>
      {compact ? (
        <IconButton label={label} icon={look.icon} size="small" onClick={onClick} />
      ) : (
        <Button {...look} onClick={onClick}>
          {label}
        </Button>
      )}
      {isOpen && children(() => setOpen(false))}
    </>
  );
}
