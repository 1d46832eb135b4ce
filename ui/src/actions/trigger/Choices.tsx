import { itemsOf } from "@/data/json";
import { Checkbox, useFieldControl } from "@/kit/fields";
import styles from "../actions.module.css";
import { asOffered, type ParamField } from "./params";

/** A list whose items come from some options. Items that are not among them stay in it. */
export function Choices(props: { field: ParamField; json: string; onChange(json: string): void }) {
  const { field, json, onChange } = props;
  const chosen = itemsOf(json).map((item) => asOffered(field, item));
  function toggle(item: string, isOn: boolean) {
    const items = isOn ? [...chosen, item] : chosen.filter((each) => each !== item);
    onChange(items.length === 0 && field.isNullable ? "null" : `[${items.join(",")}]`);
  }
  return (
    <fieldset id={useFieldControl().id} aria-label={field.title} className={styles.options}>
      {field.options.map((option) => (
        <Checkbox
          key={option.json}
          id={undefined}
          label={option.label}
          checked={chosen.includes(option.json)}
          onChange={(isOn) => toggle(option.json, isOn)}
        />
      ))}
    </fieldset>
  );
}
