/** A task's rendered fields, each in the language that its operator names. */

import { inside, membersOf, prettyJson } from "@/data/json";

export interface RenderedField {
  name: string;
  code: string;
  language: string;
}

// Airflow's names for its lexers, and the fields of Tradewind's own operators, which name none.
const LANGUAGES = new Map([
  ...["sql", "postgresql", "mysql", "tsql", "hql"].map((name) => [name, "sql"] as const),
  ...["bash", "bash_command", "sh", "shell"].map((name) => [name, "bash"] as const),
  ...["py", "python", "python_callable"].map((name) => [name, "python"] as const),
  ["json", "json"],
]);

function shown(name: string, json: string, renderer: string): RenderedField {
  const language = LANGUAGES.get(renderer.toLowerCase()) ?? "text";
  const value: unknown = JSON.parse(json);
  if (typeof value === "string") {
    return { name, code: language === "json" ? prettyJson(value) : value, language };
  }
  const isScript =
    Array.isArray(value) && value.length > 0 && value.every((each) => typeof each === "string");
  if (isScript && language === "sql") return { name, code: value.join("\n\n"), language };
  return { name, code: prettyJson(json), language: "json" };
}

/** A renderer for a dotted path, such as `configuration.query.query`, adds that part after its field. */
export function renderedFields(json: string, renderers: Record<string, string>): RenderedField[] {
  const named = new Map(Object.entries(renderers));
  return [...membersOf(json || "{}")].flatMap(([name, value]) => [
    shown(name, value, named.get(name) ?? (name === "python" ? "" : name)),
    ...[...named].flatMap(([path, renderer]) => {
      const part = path.startsWith(`${name}.`) && inside(value, path.split(".").slice(1));
      return part ? [shown(path, part, renderer)] : [];
    }),
  ]);
}

export function isBlank({ code }: RenderedField): boolean {
  return ["", "null", "[]", "{}"].includes(code.trim());
}
