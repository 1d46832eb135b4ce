/**
 * Users' JSON, handled as tokens. As a JavaScript value it would change: a long id is rounded, 1.0
 * becomes 1, and keys such as "2024" move to the front.
 */

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}:,]|[^\s[\]{}:,]+/g;
// Or the indentation of a deeply nested value would grow with the square of its size.
const DEEPEST_INDENT = 40;

const opens = (token = "") => token === "[" || token === "{";
const closes = (token = "") => token === "]" || token === "}";

/** It throws if the text is not JSON. Python's escapes of letters beyond ASCII are undone. */
function tokensOf(text: string): string[] {
  JSON.parse(text);
  return (text.match(TOKEN) ?? []).map((token) =>
    token.includes("\\") ? JSON.stringify(JSON.parse(token)) : token,
  );
}

export function compactJson(text: string): string {
  return tokensOf(text).join("");
}

/** Indented, or as it is if it is not JSON. */
export function prettyJson(text: string): string {
  let depth = 0;
  const newLine = (deeper: number) => {
    depth += deeper;
    return `\n${"  ".repeat(Math.min(depth, DEEPEST_INDENT))}`;
  };
  function spaced(token: string, index: number, tokens: string[]) {
    if (opens(token) && !closes(tokens[index + 1])) return token + newLine(1);
    if (closes(token) && !opens(tokens[index - 1])) return newLine(-1) + token;
    return token === "," ? token + newLine(0) : token === ":" ? ": " : token;
  }
  try {
    return tokensOf(text).map(spaced).join("");
  } catch {
    return text;
  }
}

/** The tokens of each item of a list, or of each member of an object. */
function partsOf(tokens: string[]): string[][] {
  const parts: string[][] = [[]];
  let depth = 0;
  for (const token of tokens.slice(1, -1)) {
    depth += Number(opens(token)) - Number(closes(token));
    if (token === "," && depth === 0) parts.push([]);
    else parts.at(-1)?.push(token);
  }
  return parts.filter((part) => part.length > 0);
}

/** A list's items, each as JSON. Any other value has none. */
export function itemsOf(text: string): string[] {
  const tokens = tokensOf(text);
  return tokens[0] === "[" ? partsOf(tokens).map((item) => item.join("")) : [];
}

/** An object's members, each as JSON. It throws if the text is anything else. */
export function membersOf(text: string): Map<string, string> {
  const tokens = tokensOf(text);
  if (tokens[0] !== "{") throw new Error('It must be an object, such as {"key": 1}');
  return new Map(partsOf(tokens).map(([key = "", , ...value]) => [unquoted(key), value.join("")]));
}

/** What these keys lead to, through one object inside another. */
export function inside(json: string | undefined, path: readonly string[]): string | undefined {
  const [key, ...rest] = path;
  if (key === undefined || json === undefined) return json;
  return json.startsWith("{") ? inside(membersOf(json).get(key), rest) : undefined;
}

export function objectOf(members: ReadonlyMap<string, string>): string {
  const written = [...members].map(([key, json]) => `${JSON.stringify(key)}:${json}`);
  return prettyJson(`{${written.join(",")}}`);
}

/** A string without its quotes; any other value as its JSON. */
export function unquoted(json: string): string {
  return json.startsWith('"') ? JSON.parse(json) : json;
}
