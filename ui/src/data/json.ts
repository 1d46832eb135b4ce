/** Users' JSON. Numbers keep their digits: `JSON.parse` would round a long id, and turn 1.0 into 1. */

import { parse as parseStrictly, stringify } from "lossless-json";

// Of a key that is given twice, Python keeps the last value.
const parse = (text: string) =>
  parseStrictly(text, null, { onDuplicateKey: ({ newValue }) => newValue });

export function compactJson(text: string): string {
  return stringify(parse(text)) ?? "";
}

/** Indented, or as it is if it is not JSON. */
export function prettyJson(text: string): string {
  try {
    return stringify(parse(text), null, 2) ?? text;
  } catch {
    return text;
  }
}

/** An object's members, each as JSON. It throws if the text is anything else. */
export function membersOf(text: string): Map<string, string> {
  const object = parse(text);
  if (!text.trimStart().startsWith("{"))
    throw new Error('It must be an object, such as {"key": 1}');
  return new Map(
    Object.entries(object as object).map(([key, each]) => [key, stringify(each) ?? ""]),
  );
}

export function objectOf(members: ReadonlyMap<string, string>): string {
  const written = [...members].map(([key, json]) => `${JSON.stringify(key)}:${json}`);
  return prettyJson(`{${written.join(",")}}`);
}

/** A string without its quotes; any other value as its JSON. */
export function unquoted(json: string): string {
  return json.startsWith('"') ? JSON.parse(json) : json;
}
