import copy from "copy-to-clipboard";
import { Check, Copy } from "lucide-react";
import { useState } from "react";
import { IconButton } from "./Button";

export function CopyButton({
  text,
  label = "Copy",
}: {
  text: string | (() => string);
  label?: string;
}) {
  const [isCopied, setCopied] = useState(false);
  async function onClick() {
    setCopied(await copy(typeof text === "string" ? text : text()));
    setTimeout(() => setCopied(false), 1500);
  }
  return (
    <IconButton
      size="small"
      icon={isCopied ? Check : Copy}
      label={isCopied ? "Copied" : label}
      onClick={onClick}
    />
  );
}
