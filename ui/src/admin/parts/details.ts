// They are in other columns, or mean nothing to a reader.
const LEFT_OUT = new Set(["request_id", "dag_id", "team"]);

function spelled(value: unknown): string {
  if (typeof value === "string" && /^[^\s=,"[\]{}]+$/.test(value)) return value;
  if (Array.isArray(value)) return `[${value.map(spelled).join(", ")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  return `{${pairs(Object.entries(value))}}`;
}

function pairs(entries: [string, unknown][]): string {
  return entries.map(([key, value]) => `${key}=${spelled(value)}`).join(" ");
}

/** An audit event's details on one line. Text that could pass for another field is quoted. */
export function detailsOf(json: string): string {
  return pairs(Object.entries(JSON.parse(json || "{}")).filter(([key]) => !LEFT_OUT.has(key)));
}
