import { useState } from "react";

export interface Bound<Value> {
  value: Value;
  onChange(value: Value): void;
}

/** The fields in which two versions differ, as an update's mask spells them. */
export function changedPaths<Values extends object>(before: Values, after: Values): string[] {
  const keys = Object.keys(after) as (keyof Values & string)[];
  return keys
    .filter((key) => JSON.stringify(before[key]) !== JSON.stringify(after[key]))
    .map((key) => key.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`));
}

/** A form's values. An update sends only those that changed, so it undoes nobody else's. */
export function useDraft<Values extends object>(initial: Values) {
  const [before] = useState(initial);
  const [values, setValues] = useState(initial);
  const set = (some: Partial<Values>) => setValues((now) => ({ ...now, ...some }));
  function bind<Key extends keyof Values>(key: Key): Bound<Values[Key]> {
    return {
      value: values[key],
      onChange: (value) => setValues((now) => ({ ...now, [key]: value })),
    };
  }
  const changed = changedPaths(before, values);
  return { values, set, bind, changed, updateMask: { paths: changed } };
}
