import fc from "fast-check";
import { expect, test } from "vitest";
import { compactJson, itemsOf, membersOf, objectOf, prettyJson } from "./json";

test("keys keep their order, and numbers their digits", () => {
  const conf = '{"b":{"2025":1.0,"2024":[]},"10":9007199254740993,"9":1e400}';
  expect(compactJson(objectOf(membersOf(conf)))).toBe(conf);
});

test("any value is laid out as JavaScript would", () => {
  fc.assert(
    fc.property(fc.array(fc.jsonValue()), (items) => {
      const text = JSON.stringify(items, null, "\t");
      expect(prettyJson(text)).toBe(JSON.stringify(items, null, 2));
      expect(itemsOf(text)).toEqual(items.map((item) => JSON.stringify(item)));
    }),
    { seed: 1 },
  );
});

test("Python's escapes are shown as letters, and what is not JSON as it is", () => {
  expect(prettyJson('"caf\\u00e9"')).toBe('"café"');
  expect(prettyJson("[NaN]")).toBe("[NaN]");
});
