import fc from "fast-check";
import { expect, test } from "vitest";
import { membersOf, objectOf } from "@/data/json";
import { flawOf, refusedField } from "./flaws";
import { asOffered, fieldOf, fromText, toText } from "./params";

const field = (schema: object, defaultJson?: string, name = "p") =>
  fieldOf({ name, description: "", schemaJson: JSON.stringify(schema), defaultJson });

test.each([
  [{}, "3", "number"],
  [{}, "null", "text"],
  [{}, "NaN", "text"],
  [{}, "[1]", "json"],
  [{ type: ["null", "integer", "number"] }, undefined, "number"],
  [{ type: ["string", "integer"] }, "1", "json"],
  [{ type: "string", format: "date-time" }, undefined, "date-time"],
  [{ type: "array" }, '["a"]', "lines"],
  [{ type: "array", items: { enum: ["a"] } }, "[]", "choices"],
  [{ enum: [1, 2] }, "1", "choice"],
  [{ const: 1 }, "1", "fixed"],
])("%j with the default %s is a %s field", (schema, preset, control) => {
  expect(field(schema, preset).control).toBe(control);
});

test.each([
  [{ type: "number" }, " +007.50 ", "7.50"],
  [{ type: "number" }, "-.5", "-0.5"],
  [{ type: "integer" }, "9007199254740993", "9007199254740993"],
  [{ type: ["integer", "null"] }, " ", "null"],
  [{ type: "string" }, "007", '"007"'],
  [{ type: "string" }, "", '""'],
  [{ type: "string", format: "time" }, "09:30", '"09:30:00"'],
  [{ type: "array" }, "a\r\n\r\n b \n", '["a","b"]'],
])("under %j, %j is %s", (schema, typed, json) => {
  expect(fromText(field(schema), typed)).toBe(json);
});

test.each(["1,000", "0x10", "Infinity", ""])("%j is not taken for a number", (typed) => {
  expect(() => fromText(field({ type: "number" }), typed)).toThrow();
});

test.each([
  [{ type: "integer" }, "1.5", "It must be a whole number."],
  [{ type: "string" }, "null", "Give a value."],
  [{ exclusiveMinimum: 0 }, "0", "It must be more than 0."],
  [{ minLength: 2 }, '"😀"', "It must have at least 2 characters."],
  [{ enum: ["a"] }, '"b"', "Choose one of these."],
  [{ type: ["null", "integer"], minimum: 1 }, "null", undefined],
])("under %j, %s gets: %s", (schema, json, flaw) => {
  expect(flawOf(field(schema), json)).toBe(flaw);
});

test("a choice is sent as the schema spells it", () => {
  const schemaJson = '{"enum": [9007199254740993, 1.0]}';
  const choice = fieldOf({ name: "p", description: "", schemaJson });
  expect(choice.options.map((each) => each.json)).toEqual(["9007199254740993", "1.0"]);
  expect(asOffered(choice, "1")).toBe("1.0");
});

test("a refusal is laid beside the param that it names", () => {
  const fields = ["a", "a.b", "ab"].map((name) => field({}, "1", name));
  const named = (path: string) => refusedField(fields, `The param '${path}' is not valid: x`)?.name;
  expect(["a.b", "a[0].c", "ab", "abc"].map(named)).toEqual(["a.b", "a", "ab", undefined]);
});

test("no value changes on its way through the editor and a field", () => {
  const anything = field({ type: ["null", "object", "string"] });
  const keys = fc.string();
  fc.assert(
    fc.property(
      fc.dictionary(
        fc.oneof(keys, fc.constantFrom("__proto__", "isLosslessNumber")),
        fc.jsonValue(),
      ),
      (conf) => {
        const text = JSON.stringify(conf);
        const edited = [...membersOf(text)].map(
          ([name, json]) => [name, fromText(anything, toText(anything, json))] as const,
        );
        expect(JSON.stringify(JSON.parse(objectOf(new Map(edited))))).toBe(text);
      },
    ),
  );
});
