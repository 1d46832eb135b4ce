import { Fragment } from "react";
import { Checkbox } from "@/kit/fields";
import styles from "./admin.module.css";
import type { Bound } from "./draft";
import { useRoles } from "./grants";

/** A box for each permission, in a row for each kind of thing. Admin has all that there are. */
export function Permissions({ value, onChange }: Bound<string[]>) {
  const all = useRoles().items.find((role) => role.name === "Admin")?.permissions ?? [];
  const things = [...new Set(all.map((permission) => permission.split(".")[0]))].sort();
  const toggle = (permission: string, on: boolean) =>
    onChange(on ? [...value, permission].sort() : value.filter((each) => each !== permission));
  return (
    <div className={styles.permissions}>
      {things.map((thing) => (
        <Fragment key={thing}>
          <span className="muted">{thing}</span>
          <fieldset aria-label={thing}>
            {all
              .filter((permission) => permission.startsWith(`${thing}.`))
              .sort((a, b) => Number(b.endsWith(".read")) - Number(a.endsWith(".read")))
              .map((permission) => (
                <Checkbox
                  key={permission}
                  aria-label={permission}
                  label={permission.split(".")[1]}
                  checked={value.includes(permission)}
                  onChange={(on) => toggle(permission, on)}
                />
              ))}
          </fieldset>
        </Fragment>
      ))}
    </div>
  );
}
