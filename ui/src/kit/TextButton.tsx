import clsx from "clsx";
import type { ComponentProps } from "react";
import styles from "./TextButton.module.css";

/** A cell's text that can be pressed. */
export function TextButton({ className, ...rest }: ComponentProps<"button">) {
  return <button type="button" {...rest} className={clsx("truncate", styles.text, className)} />;
}
