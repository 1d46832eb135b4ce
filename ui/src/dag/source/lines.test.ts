import { expect, test } from "vitest";
import { changedLines } from "./lines";

test("a change keeps both numberings, and long stretches without one are left out", () => {
  const lines = Array.from({ length: 20 }, (_, place) => `x = ${place}`);
  const changed = changedLines(lines.join("\n"), lines.toSpliced(10, 1, "y", "z").join("\n"));
  const outline = changed.map(
    ({ before = "", after = "", kind = "" }) => `${kind}${before}:${after}`,
  );
  expect(outline.join(" ")).toBe(
    "gap: 7:7 8:8 9:9 10:10 removed11: added:11 added:12 12:13 13:14 14:15 15:16 gap:",
  );
  expect(changedLines("a\n", "a")).toEqual([]);
});
