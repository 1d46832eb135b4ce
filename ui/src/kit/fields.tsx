import clsx from "clsx";
import { ChevronDown, Search } from "lucide-react";
import {
  type ComponentProps,
  createContext,
  type ReactNode,
  useContext,
  useEffect,
  useEffectEvent,
  useId,
  useState,
} from "react";
import styles from "./fields.module.css";

interface Control {
  id?: string;
  "aria-describedby"?: string;
  "aria-invalid"?: boolean;
}

const FieldContext = createContext<Control>({});

/** The attributes that tie a control to the `Field` around it. */
export function useFieldControl(): Control {
  return useContext(FieldContext);
}

interface FieldProps {
  label: ReactNode;
  hint?: ReactNode;
  error?: ReactNode;
  className?: string;
  children: ReactNode;
}

/** A label, a hint and an error around one control. */
export function Field({ label, hint, error, className, children }: FieldProps) {
  const id = useId();
  const notes = hint || error ? `${id}-notes` : undefined;
  return (
    <div className={clsx(styles.field, className)}>
      <label htmlFor={id}>{label}</label>
      <FieldContext value={{ id, "aria-describedby": notes, "aria-invalid": Boolean(error) }}>
        {children}
      </FieldContext>
      {notes && (
        <div id={notes} className="small">
          {error && (
            <div role="alert" className={styles.error}>
              {error}
            </div>
          )}
          {hint && <div className="muted">{hint}</div>}
        </div>
      )}
    </div>
  );
}

export function Input({ className, ...rest }: ComponentProps<"input">) {
  return (
    <input
      autoComplete="off"
      spellCheck={false}
      {...useFieldControl()}
      {...rest}
      className={clsx(styles.input, className)}
    />
  );
}

export function Textarea({ className, ...rest }: ComponentProps<"textarea">) {
  return (
    <textarea
      rows={3}
      {...useFieldControl()}
      {...rest}
      className={clsx(styles.input, styles.textarea, className)}
    />
  );
}

export type Option<Value extends string = string> = Value | { value: Value; label: string };

const spelled = <Value extends string>(option: Option<Value>) =>
  typeof option === "string" ? { value: option, label: option } : option;

interface Choice<Value extends string> {
  value: Value;
  onChange(value: Value): void;
  options: readonly Option<Value>[];
}

/** Outside a `Field`, it needs an `aria-label`. */
export function Select<Value extends string>({
  onChange,
  options,
  className,
  ...rest
}: Choice<Value> & Omit<ComponentProps<"select">, "value" | "onChange">) {
  return (
    <span className={clsx(styles.select, className)}>
      <select
        {...useFieldControl()}
        {...rest}
        className={styles.input}
        onChange={(event) => onChange(event.target.value as Value)}
      >
        {options.map(spelled).map(({ value, label }) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
      <ChevronDown size={14} />
    </span>
  );
}

/** A few choices side by side, of which one is on. */
export function Segmented<Value extends string>(props: Choice<Value> & { label: string }) {
  const name = useId();
  return (
    <div role="radiogroup" aria-label={props.label} className={styles.segmented}>
      {props.options.map(spelled).map(({ value, label }) => (
        <label key={value}>
          <input
            type="radio"
            name={name}
            checked={value === props.value}
            onChange={() => props.onChange(value)}
          />
          {label}
        </label>
      ))}
    </div>
  );
}

interface ToggleProps extends Omit<ComponentProps<"input">, "onChange"> {
  /** Without one, it needs an `aria-label` or a `Field`. */
  label?: ReactNode;
  hint?: ReactNode;
  checked: boolean;
  onChange(checked: boolean): void;
}

export function Checkbox({ label, hint, onChange, className, ...rest }: ToggleProps) {
  return (
    <label className={styles.toggle}>
      <input
        type="checkbox"
        {...useFieldControl()}
        {...rest}
        className={className ?? styles.checkbox}
        onChange={(event) => onChange(event.target.checked)}
      />
      {label && (
        <span>
          {label}
          {hint && <span className={styles.hint}>{hint}</span>}
        </span>
      )}
    </label>
  );
}

export function Switch(props: ToggleProps) {
  return <Checkbox role="switch" className={styles.switch} {...props} />;
}

const TYPING_MS = 120;

/** A search box. `onChange` is called once typing pauses. */
export function SearchInput(props: {
  label: string;
  value: string;
  onChange(value: string): void;
}) {
  const [draft, setDraft] = useState<string>();
  const commit = useEffectEvent((text: string) => {
    props.onChange(text);
    setDraft(undefined);
  });
  useEffect(() => {
    if (draft === undefined) return;
    const timer = setTimeout(() => commit(draft), TYPING_MS);
    return () => clearTimeout(timer);
  }, [draft]);
  return (
    <span className={styles.search}>
      <Search size={15} />
      <Input
        type="search"
        aria-label={props.label}
        placeholder={props.label}
        value={draft ?? props.value}
        onChange={(event) => setDraft(event.target.value)}
      />
    </span>
  );
}
