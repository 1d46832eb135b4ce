import { Menu as Base } from "@base-ui/react/menu";
import clsx from "clsx";
import { Check, Ellipsis, type LucideIcon } from "lucide-react";
import type { ReactElement, ReactNode } from "react";
import { IconButton } from "./Button";
import styles from "./overlays.module.css";

interface MenuProps {
  /** The button that opens it. By default it is three dots, named by `label`. */
  trigger?: ReactElement;
  label?: string;
  align?: "start" | "end";
  children: ReactNode;
}

export function Menu({ trigger, label = "More actions", align = "end", children }: MenuProps) {
  return (
    <Base.Root>
      <Base.Trigger render={trigger ?? <IconButton icon={Ellipsis} label={label} />} />
      <Base.Portal>
        <Base.Positioner sideOffset={4} align={align} className={styles.positioner}>
          <Base.Popup className={clsx(styles.popup, styles.menu)}>{children}</Base.Popup>
        </Base.Positioner>
      </Base.Portal>
    </Base.Root>
  );
}

interface ItemProps {
  icon?: LucideIcon;
  danger?: boolean;
  disabled?: boolean;
  onSelect(): void;
  children: ReactNode;
}

/** Items are gone once the menu closes, so a dialog that one opens belongs outside the menu. */
export function MenuItem({ icon: Icon, danger, disabled, onSelect, children }: ItemProps) {
  return (
    <Base.Item
      className={clsx(styles.item, danger && styles.danger)}
      disabled={disabled}
      onClick={onSelect}
    >
      {Icon && <Icon size={15} />}
      {children}
    </Base.Item>
  );
}

export function MenuChoices<Value extends string>(props: {
  label: string;
  value: Value;
  onChange(value: Value): void;
  options: readonly { value: Value; label: string; icon?: LucideIcon }[];
}) {
  return (
    <Base.RadioGroup aria-label={props.label} value={props.value} onValueChange={props.onChange}>
      {props.options.map(({ value, label, icon: Icon }) => (
        <Base.RadioItem key={value} value={value} className={styles.item}>
          {Icon && <Icon size={15} />}
          {label}
          <Base.RadioItemIndicator className={styles.tick} render={<Check size={15} />} />
        </Base.RadioItem>
      ))}
    </Base.RadioGroup>
  );
}

export function MenuSeparator() {
  return <Base.Separator className={styles.separator} />;
}
