import { type ComponentProps, type ReactNode, useId, useState } from "react";
import type { Token } from "@/gen/tradewind/v1/token_service_pb";
import { Button } from "@/kit/Button";
import { Dialog } from "@/kit/Dialog";
import { ErrorNotice } from "@/kit/feedback";
import { Checkbox, Field, Input, type Option, Select } from "@/kit/fields";
import styles from "./admin.module.css";
import type { Editing } from "./Collection";
import type { Bound } from "./draft";
import { Issued } from "./Issued";
import { useChange } from "./useChange";

interface FormProps extends Editing<unknown> {
  noun: string;
  name: string;
  /** Whose it is, where that is not a field. */
  team?: string;
  draft: { changed: string[] };
  /** Tokens that it returns are shown, this once, in place of the form. */
  create(): Promise<Token[] | object>;
  update?(): Promise<unknown>;
  readOnly?: boolean;
  invalid?: boolean;
  /** At the start of the row of buttons. */
  action?: ReactNode;
  /** Above the buttons, where it is seen however long the form is. */
  notice?: ReactNode;
  children: ReactNode;
}

export function Form(props: FormProps) {
  const { noun, name, item, team, readOnly, onClose } = props;
  const [issued, setIssued] = useState<Token[]>();
  const save = useChange(async () => {
    const result = await (item ? props.update?.() : props.create());
    if (Array.isArray(result) && result.length > 0) return void setIssued(result);
    onClose();
    return `${item ? "Saved" : "Created"} the ${noun} ${name}.`;
  });
  if (issued) return <Issued tokens={issued} onClose={onClose} />;

  const footer = (
    <>
      {(props.notice || save.error) && (
        <div className={styles.verdict}>
          {props.notice}
          <ErrorNotice error={save.error} />
        </div>
      )}
      {!readOnly && props.action && <span className="grow">{props.action}</span>}
      <Button onClick={onClose}>{readOnly ? "Close" : "Cancel"}</Button>
      {!readOnly && (
        <Button
          type="submit"
          variant="primary"
          busy={save.isPending}
          disabled={props.invalid || (Boolean(item) && props.draft.changed.length === 0)}
        >
          {item ? "Save" : "Create"}
        </Button>
      )}
    </>
  );
  return (
    <Dialog
      title={item ? name : `New ${noun}`}
      description={team && `A ${noun} of the team ${team}`}
      footer={footer}
      onSubmit={save.mutate}
      onClose={onClose}
    >
      <fieldset disabled={readOnly} className={styles.fields}>
        {props.children}
      </fieldset>
    </Dialog>
  );
}

interface Labelled {
  label: string;
  hint?: ReactNode;
  /** Beside the next one, if there is room. */
  half?: boolean;
}

type InputProps = Omit<ComponentProps<"input">, "value" | "onChange">;

export function TextField({
  label,
  hint,
  half,
  suggestions,
  onChange,
  ...rest
}: Labelled & Bound<string> & InputProps & { suggestions?: readonly string[] }) {
  const list = useId();
  return (
    <Field label={label} hint={hint} className={half ? styles.half : undefined}>
      <Input {...rest} list={suggestions && list} onChange={(e) => onChange(e.target.value)} />
      {suggestions && (
        <datalist id={list}>
          {suggestions.map((each) => (
            <option key={each} value={each} />
          ))}
        </datalist>
      )}
    </Field>
  );
}

export function ChoiceField<Value extends string>({
  label,
  hint,
  half,
  ...rest
}: Labelled & Bound<Value> & { options: readonly Option<Value>[]; required?: boolean }) {
  return (
    <Field label={label} hint={hint} className={half ? styles.half : undefined}>
      <Select {...rest} />
    </Field>
  );
}

export function FlagField({ value, ...rest }: Omit<Labelled, "half"> & Bound<boolean>) {
  return <Checkbox checked={value} {...rest} />;
}

export function DescriptionField(props: Bound<string>) {
  return <TextField label="Description" spellCheck {...props} />;
}

/** For inside a `Field`. */
export function FileInput(props: { accept: string; onChange(file: File | undefined): void }) {
  return (
    <Input
      type="file"
      accept={props.accept}
      className={styles.file}
      onChange={(event) => props.onChange(event.target.files?.[0])}
    />
  );
}
