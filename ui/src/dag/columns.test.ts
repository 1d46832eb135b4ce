import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { GetGridResponseSchema } from "@/gen/tradewind/v1/history_service_pb";
import { TaskInstanceSchema, TaskState } from "@/gen/tradewind/v1/resources_pb";
import { type Column, columnsOf, inWords, summarize, withChanges } from "./columns";

const { SUCCESS, FAILED, RUNNING } = TaskState;
const column = columnsOf(
  create(GetGridResponseSchema, {
    taskIds: ["plain", "mapped", "absent"],
    columns: [
      {
        runId: "r",
        states: Uint8Array.of(SUCCESS, 0, 0),
        tallies: [{ task: 1, counts: { [SUCCESS]: 1200, [FAILED]: 1 } }],
      },
    ],
  }),
).get("r") as Column;

function words(of: Column, ...taskIds: string[]) {
  const summary = summarize(of, taskIds);
  return summary && inWords(summary);
}

test("a group or a mapped task shows its most urgent state first", () => {
  expect(words(column, "plain")).toBe("Success");
  expect(words(column, "plain", "mapped", "absent")).toBe("1 failed, 1,201 success");
  expect(words(column, "absent")).toBeUndefined();
});

test("a change to one mapped instance does not replace the tally", () => {
  const change = (taskId: string, mapIndex: number) => [
    create(TaskInstanceSchema, { taskId, mapIndex, state: RUNNING }),
  ];
  expect(withChanges(column, change("mapped", 3))).toBe(column);
  expect(words(withChanges(column, change("plain", -1)), "plain")).toBe("Running");
});
