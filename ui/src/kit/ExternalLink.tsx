import type { ReactNode } from "react";
import { safeUrl } from "@/data/addresses";

/** A link to anyone's URL. If that is not http, https or mailto, only its words are shown. */
export function ExternalLink(props: { href?: string; className?: string; children: ReactNode }) {
  const href = safeUrl(props.href ?? "");
  if (!href) return <span className={props.className}>{props.children}</span>;
  return <a {...props} href={href} target="_blank" rel="noopener noreferrer" />;
}
