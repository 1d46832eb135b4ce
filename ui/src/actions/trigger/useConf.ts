import { useMemo, useState } from "react";
import { messageOf } from "@/data/client";
import { membersOf, objectOf } from "@/data/json";
import type { Param } from "@/gen/tradewind/v1/resources_pb";
import { flawOf } from "./flaws";
import { fieldOf, fromText, type ParamField, toText } from "./params";

interface State {
  /** As the JSON editor shows it. */
  text: string;
  /** Its members, as of when it was last JSON. */
  values: ReadonlyMap<string, string>;
  syntaxError?: string;
  /** What was typed into fields, which must not be reformatted under the cursor. */
  drafts: ReadonlyMap<string, { text: string; error?: string }>;
}

export type Conf = ReturnType<typeof useConf>;

/** A run's conf, as a form and as JSON. A change to either shows in the other. */
export function useConf(params: readonly Param[], initial = "") {
  const fields = useMemo(() => params.map(fieldOf), [params]);
  const [wasChecked, setChecked] = useState(false);
  const [state, setState] = useState<State>(() => {
    const values = new Map<string, string>();
    for (const { name, defaultJson } of fields) if (defaultJson) values.set(name, defaultJson);
    const given = withText({ text: "", values, drafts: new Map() }, initial);
    if (given.syntaxError) return given;
    const merged = new Map([...values, ...given.values]);
    return { ...given, text: objectOf(merged), values: merged };
  });
  const { text, values, drafts, syntaxError } = state;
  const jsonOf = (field: ParamField) => values.get(field.name) ?? field.defaultJson;
  const flaw = (field: ParamField) => drafts.get(field.name)?.error ?? flawOf(field, jsonOf(field));
  const isValid = !syntaxError && !fields.some(flaw);

  function setValue({ name }: ParamField, json: string, typed = "") {
    const changed = new Map(values).set(name, json);
    const draft = new Map(drafts).set(name, { text: typed });
    setState({ text: objectOf(changed), values: changed, drafts: draft });
  }
  function setTyped(field: ParamField, typed: string) {
    try {
      setValue(field, fromText(field, typed), typed);
    } catch (error) {
      const draft = { text: typed, error: `${messageOf(error)}.` };
      setState({ ...state, drafts: new Map(drafts).set(field.name, draft) });
    }
  }
  return {
    fields,
    text,
    /** What to send. */
    json: text.trim() || "{}",
    syntaxError,
    isValid,
    jsonOf,
    setValue,
    setTyped,
    setText: (text: string) => setState(withText(state, text)),
    textOf: (field: ParamField) => drafts.get(field.name)?.text ?? toText(field, jsonOf(field)),
    /** A field that is only waiting to be filled is not scolded until the form is sent. */
    errorOf(field: ParamField) {
      const isUntouched = !drafts.has(field.name) && (jsonOf(field) ?? "null") === "null";
      return isUntouched && !wasChecked ? undefined : flaw(field);
    },
    /** Shows every flaw, and says whether there is none. */
    check() {
      setChecked(true);
      if (!isValid) requestAnimationFrame(focusFirstFlaw);
      return isValid;
    },
  };
}

function withText(state: State, text: string): State {
  try {
    return { text, values: membersOf(text.trim() || "{}"), drafts: new Map() };
  } catch (error) {
    return { ...state, text, syntaxError: `${messageOf(error)}.` };
  }
}

export function focusFirstFlaw() {
  document.querySelector<HTMLElement>('[role="dialog"] [aria-invalid="true"]')?.focus();
}
