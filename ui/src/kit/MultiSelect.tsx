import { ChevronDown } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button } from "./Button";
import { Checkbox, Input } from "./fields";
import styles from "./overlays.module.css";
import { Popover } from "./Popover";

const SEARCHABLE_FROM = 15;
const MOST_SHOWN = 100;

interface Props {
  label: string;
  values: readonly string[];
  onChange(values: string[]): void;
  options: readonly { value: string; label: string; icon?: ReactNode }[];
}

/** A filter that takes any number of values. */
export function MultiSelect({ label, values, onChange, options }: Props) {
  const [text, setText] = useState("");
  const matches = options.filter((each) => each.label.toLowerCase().includes(text.toLowerCase()));
  const only = options.find((each) => each.value === values[0])?.label ?? values[0];
  const trigger = (
    <Button>
      {label}
      {values.length > 0 && (
        <span className={styles.chosen}>{values.length > 1 ? values.length : only}</span>
      )}
      <ChevronDown size={14} className="muted" />
    </Button>
  );
  return (
    <Popover label={label} trigger={trigger}>
      {options.length >= SEARCHABLE_FROM && (
        <Input
          aria-label={`Search in ${label}`}
          placeholder="Search"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
      )}
      <div className={styles.choices}>
        {matches.slice(0, MOST_SHOWN).map(({ value, label, icon }) => (
          <Checkbox
            key={value}
            label={
              <span className="row">
                {icon}
                {label}
              </span>
            }
            checked={values.includes(value)}
            onChange={(on) =>
              onChange(on ? [...values, value] : values.filter((each) => each !== value))
            }
          />
        ))}
        {matches.length > MOST_SHOWN && <p className="muted small">Search to see more.</p>}
        {matches.length === 0 && <p className="muted">Nothing to choose.</p>}
      </div>
      {values.length > 0 && (
        <Button size="small" onClick={() => onChange([])}>
          Clear
        </Button>
      )}
    </Popover>
  );
}
