/** A DAG's params as the fields of a form. Values are JSON text throughout, so none is rounded. */

import { compactJson, inside, itemsOf, prettyJson, unquoted } from "@/data/json";
import type { Param } from "@/gen/tradewind/v1/resources_pb";

export type Control =
  | "text"
  | "multiline"
  | "number"
  | "boolean"
  | "date"
  | "time"
  | "date-time"
  | "choice"
  | "choices"
  | "lines"
  | "json"
  | "fixed";

export type Schema = Record<string, unknown>;

export interface ParamField {
  name: string;
  title: string;
  section: string;
  description: string;
  markdown: string;
  control: Control;
  schema: Schema;
  /** Those that the schema allows; empty if it allows any. */
  types: string[];
  isNullable: boolean;
  defaultJson: string | undefined;
  /** What to choose from or, for text, what to suggest. */
  options: { json: string; label: string }[];
}

const FORMATS = ["date", "time", "date-time", "multiline"] as const;
const NUMBER = /^(-?)0*(\d+(?:\.\d+)?(?:e[+-]?\d+)?)$/i;

const text = (value: unknown) => (typeof value === "string" ? value : "");
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const object = (value: unknown): Schema => (value && typeof value === "object" ? { ...value } : {});

export function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

export function fieldOf(param: Pick<Param, "name" | "schemaJson" | "defaultJson" | "description">) {
  const { name, description } = param;
  const schema = object(parsed(param.schemaJson));
  const types = [schema.type].flat().filter((type) => typeof type === "string");
  const preset = parsed(param.defaultJson);
  const values = parsed(param.schemaJson) ? offeredBy(param.schemaJson) : [];
  const labels = object(schema.values_display);
  const field: ParamField = {
    name,
    description,
    schema,
    types,
    title: text(schema.title) || name,
    section: text(schema.section),
    markdown: text(schema.description_md),
    control: controlOf(schema, types, preset, values),
    isNullable: types.length > 0 ? types.includes("null") : preset === null,
    defaultJson: preset === undefined ? undefined : compactJson(param.defaultJson ?? ""),
    options: values.map((json) => ({
      json,
      label: text(labels[unquoted(json)]) || unquoted(json),
    })),
  };
  return field;
}

function offeredBy(schemaJson: string): string[] {
  const lists = [["enum"], ["items", "enum"], ["examples"]].map((path) => inside(schemaJson, path));
  return itemsOf(lists.find(Boolean) ?? "[]");
}

/** The option that is this value. Python takes 1 and 1.0 for the same. */
export function asOffered({ options }: ParamField, json: string): string {
  const plain = (each: string) => each.replace(/^(-?\d+)\.0+$/, "$1");
  return options.find((each) => plain(each.json) === plain(json))?.json ?? json;
}

function parsed(json: string | undefined): unknown {
  try {
    return JSON.parse(json ?? "");
  } catch {
    // None was given, or it holds Python's NaN or Infinity. The server still applies it.
    return undefined;
  }
}

function controlOf(schema: Schema, types: string[], preset: unknown, values: string[]): Control {
  if ("const" in schema) return "fixed";
  if (Array.isArray(schema.enum)) return "choice";
  // With no type in the schema, the default says what is meant.
  const meant = types.length > 0 ? types : [typeOf(preset ?? "")];
  const kinds = new Set(meant.map((type) => (type === "integer" ? "number" : type)));
  kinds.delete("null");
  if (kinds.size !== 1) return "json";
  if (kinds.has("string")) {
    const usual = text(preset).includes("\n") ? "multiline" : "text";
    return FORMATS.find((format) => format === schema.format) ?? usual;
  }
  if (kinds.has("array")) {
    if (values.length > 0 && !values.some((each) => each.startsWith("["))) return "choices";
    const ofStrings = (object(schema.items).type ?? "string") === "string";
    return ofStrings && list(preset).every((item) => typeof item === "string") ? "lines" : "json";
  }
  return kinds.has("number") ? "number" : kinds.has("boolean") ? "boolean" : "json";
}

/** What a field shows for a value. */
export function toText(field: ParamField, json: string | undefined): string {
  if (json === undefined || json === "null") return "";
  if (field.control === "json") return prettyJson(json);
  if (field.control === "lines" && json.startsWith("[")) {
    return list(JSON.parse(json)).join("\n");
  }
  return unquoted(json);
}

/** The value of what was typed into a field. It throws if that is no value. */
export function fromText(field: ParamField, typed: string): string {
  const { control, isNullable } = field;
  if (control === "text" || control === "multiline") {
    return typed === "" && isNullable ? "null" : JSON.stringify(typed);
  }
  const trimmed = typed.trim();
  if (trimmed === "" && isNullable) return "null";
  if (control === "lines") {
    const lines = trimmed.split("\n").map((line) => line.trim());
    return JSON.stringify(lines.filter(Boolean));
  }
  if (trimmed === "") throw new Error("Give a value");
  if (control === "json") return compactJson(trimmed);
  if (control === "time") return JSON.stringify(trimmed.length === 5 ? `${trimmed}:00` : trimmed);
  if (control !== "number") return JSON.stringify(trimmed);
  const number = NUMBER.exec(trimmed.replace(/^\+/, "").replace(/^(-?)\./, "$10."));
  if (!number) throw new Error("It must be a number, such as 12 or 0.5");
  return `${number[1]}${number[2]}`;
}
