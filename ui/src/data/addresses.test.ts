import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeSegment, runAddress, safeUrl, taskAddress, withQuery } from "./addresses";

const ids = fc.oneof(
  fc.string({ unit: "grapheme", minLength: 1 }),
  fc.string({
    unit: fc.constantFrom(".", "~", "%", "2", "5", "F", "/", "\\", "?", "#", " "),
    minLength: 1,
    maxLength: 4,
  }),
);

test("any id comes back from the address as a browser has resolved it", () => {
  fc.assert(
    fc.property(ids, ids, (dagId, runId) => {
      const { pathname } = new URL(runAddress({ dagId, runId }), "http://localhost");
      expect(pathname.split("/").map(decodeSegment)).toEqual(["", "dags", dagId, "runs", runId]);
    }),
    {
      numRuns: 2000,
      examples: [
        [".", ".."],
        ["~.", "%2e"],
      ],
    },
  );
});

test("a task instance's address is that of ti.log_url", () => {
  const task = { dagId: "d", runId: "a:b+c", taskId: "g.t" };
  expect(taskAddress({ ...task, mapIndex: -1, iteration: 0 })).toBe(
    "/dags/d/runs/a%3Ab%2Bc/tasks/g.t",
  );
  expect(taskAddress({ ...task, mapIndex: 0, iteration: 2 })).toMatch(
    /g\.t\/mapped\/0\?iteration=2$/,
  );
});

test("a query keeps other keys, zeros and lists, and drops what is empty", () => {
  expect(withQuery("?a=1&b=2&c=3", { b: "", c: ["x", "&"], d: 0, e: false })).toBe(
    "?a=1&c=x&c=%26&d=0",
  );
  expect(withQuery("?a=1", { a: undefined })).toBe("");
});

test("only web and mail links are safe", () => {
  const unsafe = [
    "javascript:alert(1)",
    " javascript:1//https://",
    "data:text/html,x",
    "//host",
    "/logout",
  ];
  expect(unsafe.filter(safeUrl)).toEqual([]);
  expect(["HTTPS://example.com", "mailto:a@example.com"].every(safeUrl)).toBe(true);
});
