import { expect, test } from "vitest";
import { renderedFields } from "./fields";

test("a field is shown in its renderer's language, or else by its name or its value", () => {
  const json =
    '{"q":["select 1","select 2"],"bash_command":"ls","job":{"id":9007199254740993,"run":{"sql":"select 3"}},"constructor":"x"}';
  expect(
    renderedFields(json, { q: "postgresql", "job.run.sql": "sql", "job.gone.x": "py" }),
  ).toEqual([
    { name: "q", code: "select 1\n\nselect 2", language: "sql" },
    { name: "bash_command", code: "ls", language: "bash" },
    { name: "job", code: expect.stringContaining('"id": 9007199254740993'), language: "json" },
    { name: "job.run.sql", code: "select 3", language: "sql" },
    { name: "constructor", code: "x", language: "text" },
  ]);
});
