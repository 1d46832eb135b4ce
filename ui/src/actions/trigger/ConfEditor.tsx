import { Fragment } from "react";
import { messageOf } from "@/data/client";
import { useZone } from "@/data/preferences";
import { CodeEditor } from "@/kit/CodeEditor";
import { Field } from "@/kit/fields";
import { Markdown } from "@/kit/Markdown";
import styles from "../actions.module.css";
import { describeBounds, refusedField } from "./flaws";
import { ParamControl } from "./ParamControl";
import type { ParamField } from "./params";
import type { Conf } from "./useConf";

/** The form and the JSON, side by side. `refusal` is the server's, which may be about one param. */
export function ConfEditor({ conf, refusal }: { conf: Conf; refusal: unknown }) {
  const message = refusal ? messageOf(refusal) : "";
  const refused = refusedField(conf.fields, message);
  // As in Airflow, a constant is sent and not shown.
  const shown = conf.fields.filter((field) => field.control !== "fixed" || field === refused);
  const sections = [...new Set(["", ...shown.map((field) => field.section)])];
  return (
    <div className={styles.columns}>
      {shown.length > 0 && (
        <fieldset
          aria-label="Params"
          className={styles.params}
          disabled={Boolean(conf.syntaxError)}
        >
          {sections.map((section) => (
            <Fragment key={section}>
              {section && <h3>{section}</h3>}
              {shown
                .filter((field) => field.section === section)
                .map((field) => (
                  <ParamRow
                    key={field.name}
                    field={field}
                    conf={conf}
                    refusal={field === refused ? message : undefined}
                  />
                ))}
            </Fragment>
          ))}
        </fieldset>
      )}
      <Field label="Conf as JSON" error={conf.syntaxError} className={styles.json}>
        <CodeEditor
          label="Conf as JSON"
          language="json"
          value={conf.text}
          onChange={conf.setText}
        />
      </Field>
    </div>
  );
}

function ParamRow({ field, conf, refusal }: { field: ParamField; conf: Conf; refusal?: string }) {
  const zone = useZone();
  const words = [
    field.description,
    describeBounds(field),
    field.control === "lines" && "One on each line.",
    field.control === "date-time" && `In ${zone}.`,
  ].filter(Boolean);
  const hint = (words.length > 0 || field.markdown) && (
    <>
      {field.markdown && <Markdown>{field.markdown}</Markdown>}
      {words.join(" ")}
    </>
  );
  const label = (
    <>
      {field.title}
      {field.isNullable && <span className="muted"> (optional)</span>}
    </>
  );
  return (
    <Field label={label} hint={hint} error={conf.errorOf(field) ?? refusal}>
      <ParamControl field={field} conf={conf} />
    </Field>
  );
}
