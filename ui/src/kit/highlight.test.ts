import fc from "fast-check";
import { expect, test } from "vitest";
import { highlightLines } from "./highlight";

test("highlighting changes no text, and keeps each line to itself", () => {
  const unit = fc.constantFrom(
    "select",
    "def ",
    "'",
    '"""',
    "\n",
    "#",
    "--",
    "$x",
    "{",
    "<b>",
    "&",
    "1",
    " ",
  );
  const languages = fc.constantFrom("sql", "json", "bash", "python", "unknown");
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 30 }), languages, (code, language) => {
      const lines = highlightLines(code, language).map((line) =>
        line.map(({ text }) => text).join(""),
      );
      expect(lines).toEqual(code.split("\n"));
    }),
  );
  expect(highlightLines("select 1", "sql")[0]?.[0]).toEqual({
    text: "select",
    className: "hljs-keyword",
  });
});
