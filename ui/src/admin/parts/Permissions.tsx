import { Fragment } from "react";
import { Badge } from "@/kit/feedback";
import { Checkbox } from "@/kit/fields";
import styles from "./admin.module.css";
import type { Bound } from "./draft";
import { useRoles } from "./grants";

/** Permissions, in a row for each kind of thing. */
export function Permissions({
  value,
  onChange,
  readOnly,
}: Bound<string[]> & { readOnly?: boolean }) {
  // Admin has all that there are.
  const all = useRoles().items.find((role) => role.name === "Admin")?.permissions ?? [];
  const shown = (readOnly ? value : all).toSorted(
    (a, b) => Number(b.endsWith(".read")) - Number(a.endsWith(".read")),
  );
  const things = [...new Set(shown.map((permission) => permission.split(".")[0]))].sort();
  function control(permission: string) {
    const verb = permission.split(".")[1];
    const others = value.filter((each) => each !== permission);
    if (readOnly) return <Badge key={permission}>{verb}</Badge>;
    return (
      <Checkbox
        key={permission}
        aria-label={permission}
        label={verb}
        checked={value.includes(permission)}
        onChange={(on) => onChange(on ? [...others, permission].sort() : others)}
      />
    );
  }
  return (
    <div className={styles.permissions}>
      {things.map((thing) => (
        <Fragment key={thing}>
          <span className="muted">{thing}</span>
          <div>{shown.filter((each) => each.startsWith(`${thing}.`)).map(control)}</div>
        </Fragment>
      ))}
    </div>
  );
}
