import fc from "fast-check";
import { expect, test } from "vitest";
import { LONGEST_LINE, linesWithin, resumeOffset, splitLines } from "./lines";
import { rowsOf } from "./rows";

const bytesOf = (text: string) => new TextEncoder().encode(text);
const linesOf = (text: string) => splitLines(bytesOf(text), 0);
const logs = fc
  .array(fc.constantFrom("\n", "word ", "é", "😀", "€".repeat(1000)), { maxLength: 40 })
  .map((parts) => parts.join(""));

test("lines cover every byte once, and no character is cut in two", () => {
  fc.assert(
    fc.property(logs, (text) => {
      const lines = linesOf(text);
      expect(lines.map((line) => line.text).join("")).toBe(text.replaceAll("\n", ""));
      expect([0, ...lines.map((line) => line.end)]).toEqual([
        ...lines.map((line) => line.offset),
        bytesOf(text).length,
      ]);
      expect(lines.every((line) => line.end - line.offset <= LONGEST_LINE)).toBe(true);
    }),
  );
});

test("a log reads the same wherever a piece of it ends or begins", () => {
  fc.assert(
    fc.property(logs, fc.nat(), (text, chosen) => {
      const bytes = bytesOf(text);
      const cut = chosen % (bytes.length + 1);
      const first = splitLines(bytes.subarray(0, cut), 0);
      const from = resumeOffset(first);
      const lines = [
        ...first.filter((line) => line.isWhole),
        ...splitLines(bytes.subarray(from), from),
      ];
      expect(lines).toEqual(linesOf(text));
      expect(
        linesWithin(bytes.subarray(cut), cut).some((line) => line.text.includes("\ufffd")),
      ).toBe(false);
    }),
  );
});

test("a line has the first level that it names, and its last drawn state", () => {
  const lines = linesOf("[t] INFO no ERROR\r\n\u001b[31mFATAL\u001b[0m\nERRORS\n10%\r100%\n");
  expect(lines.map((line) => line.level)).toEqual(["info", "error", undefined, undefined]);
  expect(lines.at(-1)?.text).toBe("100%");
});

test("groups fold unless they hold an error or the focus, or have not ended", () => {
  const lines = linesOf(
    [
      ...["::group::calm", "a", "::group::inner", "b", "::endgroup::", "::endgroup::"],
      ...[
        "[t] INFO ::group::bad",
        "Traceback (most recent call last):",
        "  frame",
        "OSError",
        "c",
        "::endgroup::",
      ],
      ...["::endgroup::", "##[group]open", "d"],
    ].join("\n"),
  );
  const shown = (chosen: [number, boolean][], focus?: number) =>
    rowsOf(lines, new Map(chosen), focus)
      .map((row) => row.group?.title ?? (row.isError ? "!" : row.line.text))
      .join(" ");
  expect(shown([])).toBe("calm bad ! ! ! c open d");
  expect(shown([[0, true]])).toBe("calm a inner bad ! ! ! c open d");
  expect(shown([], lines[3]?.offset)).toBe("calm a inner b bad ! ! ! c open d");
});
