/**
 * What is wrong with a param's value, in a person's words. These are the rules that a form can show
 * while one types. The server checks the whole schema, with Python's patterns and formats.
 */

import { counted } from "@/data/text";
import { type ParamField, typeOf } from "./params";

const TYPE_WORDS: Record<string, string> = {
  string: "text",
  integer: "a whole number",
  number: "a number",
  boolean: "true or false",
  array: "a list",
  object: "an object",
  null: "empty",
};

interface Bound {
  keyword: string;
  type: string;
  holds(size: number, limit: number): boolean;
  words(limit: number): string;
}

const atLeast = (size: number, limit: number) => size >= limit;
const atMost = (size: number, limit: number) => size <= limit;
const bound = (keyword: string, type: string, holds: Bound["holds"], words: Bound["words"]) => ({
  keyword,
  type,
  holds,
  words,
});
const BOUNDS: Bound[] = [
  bound("minimum", "number", atLeast, (limit) => `at least ${limit}`),
  bound(
    "exclusiveMinimum",
    "number",
    (size, limit) => size > limit,
    (limit) => `more than ${limit}`,
  ),
  bound("maximum", "number", atMost, (limit) => `at most ${limit}`),
  bound(
    "exclusiveMaximum",
    "number",
    (size, limit) => size < limit,
    (limit) => `less than ${limit}`,
  ),
  bound("minLength", "string", atLeast, (limit) => `at least ${counted(limit, "character")}`),
  bound("maxLength", "string", atMost, (limit) => `at most ${counted(limit, "character")}`),
  bound("minItems", "array", atLeast, (limit) => `at least ${counted(limit, "item")}`),
  bound("maxItems", "array", atMost, (limit) => `at most ${counted(limit, "item")}`),
];

function boundsOf({ schema }: ParamField) {
  return BOUNDS.flatMap((each) => {
    const limit = schema[each.keyword];
    return typeof limit === "number" ? [{ ...each, limit }] : [];
  });
}

/** Such as `At least 1, at most 10.` */
export function describeBounds(field: ParamField): string {
  const words = boundsOf(field).map(({ words, limit }) => words(limit));
  return words.length > 0
    ? `${words.join(", ").replace(/^./, (first) => first.toUpperCase())}.`
    : "";
}

export function flawOf(field: ParamField, json: string | undefined): string | undefined {
  const { types, schema } = field;
  if (json === undefined) return "Give a value.";
  const value: unknown = JSON.parse(json);
  const type = typeOf(value);
  const fits = (wanted: string) =>
    wanted === type || (wanted === "integer" && Number.isInteger(value));
  if (types.length > 0 && !types.some(fits)) {
    const wanted = types.map((each) => TYPE_WORDS[each] ?? each).join(" or ");
    return value === null ? "Give a value." : `It must be ${wanted}.`;
  }
  if (Array.isArray(schema.enum) && type !== "object" && type !== "array") {
    if (!schema.enum.includes(value))
      return value === null ? "Choose one." : "Choose one of these.";
  }
  for (const each of boundsOf(field)) {
    if (each.type !== type) continue;
    const size = typeof value === "number" ? value : [...(value as Iterable<unknown>)].length;
    if (!each.holds(size, each.limit)) {
      return `It must ${type === "number" ? "be" : "have"} ${each.words(each.limit)}.`;
    }
  }
  return undefined;
}

/** The field that the server's refusal of a conf is about. Its words begin with the param's path. */
export function refusedField(fields: readonly ParamField[], message: string) {
  const path = /^The param ['"](.*?)['"] /.exec(message)?.[1];
  const isInside = ({ name }: ParamField) =>
    [".", "["].some((mark) => path?.startsWith(name + mark));
  return fields.find(({ name }) => name === path) ?? fields.find(isInside);
}
