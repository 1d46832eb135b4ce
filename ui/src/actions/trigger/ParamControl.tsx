import { useId } from "react";
import { unquoted } from "@/data/json";
import { toMs } from "@/data/time";
import { Input, Select, Switch, Textarea } from "@/kit/fields";
import { DateTimeInput } from "@/kit/Time";
import { Choices } from "./Choices";
import { asOffered, type ParamField } from "./params";
import type { Conf } from "./useConf";

const YES_OR_NO = [
  { json: "true", label: "Yes" },
  { json: "false", label: "No" },
];

export function ParamControl({ field, conf }: { field: ParamField; conf: Conf }) {
  const suggestions = useId();
  const { control, options, isNullable } = field;
  const json = conf.jsonOf(field) ?? "null";
  const choose = (json: string) => conf.setValue(field, json);
  const typing = {
    value: conf.textOf(field),
    onChange: (event: { target: { value: string } }) => conf.setTyped(field, event.target.value),
  };
  if (control === "boolean" && !isNullable && json !== "null") {
    return <Switch checked={json === "true"} onChange={(on) => choose(`${on}`)} />;
  }
  switch (control) {
    case "boolean":
    case "choice": {
      const offered = control === "choice" ? options : YES_OR_NO;
      const listed = offered.map((each) => ({ value: each.json, label: each.label }));
      const value = asOffered(field, json);
      const others = new Set([...(isNullable && !field.schema.enum ? ["null"] : []), value]);
      for (const other of others) {
        if (!listed.some((each) => each.value === other)) {
          listed.unshift({ value: other, label: other === "null" ? "–" : unquoted(other) });
        }
      }
      return <Select value={value} options={listed} onChange={choose} />;
    }
    case "choices":
      return <Choices field={field} json={json} onChange={choose} />;
    case "date-time":
      return (
        <DateTimeInput
          value={momentOf(typing.value)}
          onChange={(moment) => conf.setTyped(field, moment ? isoOf(toMs(moment)) : "")}
        />
      );
    case "date":
      return <Input type="date" max="9999-12-31" {...typing} />;
    case "time":
      return <Input type="time" step={1} {...typing} />;
    case "multiline":
    case "lines":
    case "json":
      return (
        <Textarea
          rows={Math.min(typing.value.split("\n").length + 1, 10)}
          className="mono"
          spellCheck={false}
          {...typing}
        />
      );
    default:
      return (
        <>
          <Input list={options.length > 0 ? suggestions : undefined} {...typing} />
          <datalist id={suggestions}>
            {options.map((each) => (
              <option key={each.json} value={unquoted(each.json)} label={each.label} />
            ))}
          </datalist>
        </>
      );
  }
}

/** With no offset it is in UTC, as Airflow reads it. */
function momentOf(iso: string): number | undefined {
  const ms = Date.parse(/[T ][\d:.]+$/.test(iso) ? `${iso}Z` : iso);
  return Number.isNaN(ms) ? undefined : ms;
}

/** Python before 3.11 does not read a `Z`. */
function isoOf(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+Z$/, "+00:00");
}
