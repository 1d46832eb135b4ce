import clsx from "clsx";
import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";
import { Link } from "wouter";
import styles from "./Button.module.css";
import { Tooltip } from "./Tooltip";

interface Look {
  variant?: "default" | "primary" | "danger" | "ghost";
  size?: "normal" | "small";
  icon?: LucideIcon;
}

export type ButtonProps = Look & ComponentProps<"button"> & { busy?: boolean };

export function buttonClass({ variant = "default", size }: Look = {}): string {
  return clsx(styles.button, styles[variant], size === "small" && styles.small);
}

export function Button({
  variant,
  size,
  icon: Icon,
  busy,
  className,
  children,
  ...rest
}: ButtonProps) {
  return (
    <button
      type="button"
      {...rest}
      disabled={rest.disabled || busy}
      // One that can be busy acts, and a double click must not act twice. Its second click may
      // come before the button is disabled, or after a quick action is over.
      onClick={(event) =>
        busy !== undefined && event.detail > 1 ? event.preventDefault() : rest.onClick?.(event)
      }
      className={clsx(buttonClass({ variant, size }), className)}
    >
      {busy ? <LoaderCircle size={15} className={styles.spin} /> : Icon && <Icon size={15} />}
      {children}
    </button>
  );
}

/** Only an icon. The label is its name and its tooltip. */
export function IconButton({
  label,
  className,
  ...rest
}: ButtonProps & { label: string; icon: LucideIcon }) {
  return (
    <Tooltip content={label}>
      <Button
        variant="ghost"
        aria-label={label}
        className={clsx(styles.square, className)}
        {...rest}
      />
    </Tooltip>
  );
}

/** A link to another page that looks like a button. */
export function LinkButton({
  href,
  icon: Icon,
  children,
  ...look
}: Look & { href: string; children: ReactNode }) {
  return (
    <Link href={href} className={buttonClass(look)}>
      {Icon && <Icon size={15} />}
      {children}
    </Link>
  );
}
