import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { QueryObserver } from "@tanstack/react-query";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { RunState } from "@/gen/tradewind/v1/resources_pb";
import {
  type ListRunsResponse,
  ListRunsResponseSchema,
  RunService,
  WatchChangesResponseSchema,
} from "@/gen/tradewind/v1/run_service_pb";
import { applyChanges, queryClient } from "./cache";
import { Changes } from "./changes";
import { ruleFor } from "./rules";

const { RUNNING, FAILED } = RunState;
const READ_MS = 20;
const run = (runId: string, state: RunState, note = "") => ({ dagId: "d", runId, state, note });

function report(response: MessageInitShape<typeof WatchChangesResponseSchema>) {
  applyChanges(new Changes().add(create(WatchChangesResponseSchema, response)));
}

/** A view of the DAG's runs, on a server that answers with what it held when it was asked. */
function openList(stored: () => ReturnType<typeof run>[]) {
  const method = RunService.method.listRuns;
  const request = create(method.input, { dagId: "d" });
  const read = vi.fn(async () => {
    const response = create(ListRunsResponseSchema, { runs: stored() });
    await new Promise((resolve) => setTimeout(resolve, READ_MS));
    return response;
  });
  const view = new QueryObserver<ListRunsResponse>(queryClient, {
    queryKey: ["service", "method", { dagId: "d" }],
    queryFn: read,
    meta: { live: ruleFor(method, request) },
  });
  view.subscribe(() => {});
  return { read, shown: () => view.getCurrentResult().data?.runs };
}

beforeEach(() => void vi.useFakeTimers());
afterEach(() => {
  queryClient.clear();
  vi.useRealTimers();
});

test("a change of state is patched in without a read, and the note stays", async () => {
  const { read, shown } = openList(() => [run("a", RUNNING, "mine")]);
  await vi.advanceTimersByTimeAsync(READ_MS);
  report({ runs: [run("a", FAILED), { ...run("b", FAILED), dagId: "other" }] });
  await vi.advanceTimersByTimeAsync(1000);
  expect(shown()).toMatchObject([run("a", FAILED, "mine")]);
  expect(read).toHaveBeenCalledTimes(1);
});

test("an answer does not undo a change that overtook it", async () => {
  const { shown } = openList(() => [run("a", RUNNING)]);
  await vi.advanceTimersByTimeAsync(1);
  report({ runs: [run("a", FAILED)] });
  await vi.advanceTimersByTimeAsync(READ_MS);
  expect(shown()).toMatchObject([run("a", FAILED)]);
});

test.each([30, 200])(
  "a new run every %i ms costs a read a second, and none is lost",
  async (gap) => {
    let latest = run("0", RUNNING);
    const { read, shown } = openList(() => [latest]);
    for (let number = 1; number <= 30_000 / gap; number++) {
      latest = run(`${number}`, RUNNING);
      report({ runs: [latest] });
      await vi.advanceTimersByTimeAsync(gap);
    }
    await vi.advanceTimersByTimeAsync(2000);
    expect(shown()).toMatchObject([latest]);
    expect(read.mock.calls.length).toBeLessThan(45);
  },
);

test("what was not found is read again when its DAG changes", async () => {
  const stored = vi.fn(() => [run("a", RUNNING)]);
  stored.mockImplementationOnce(() => {
    throw new ConnectError("There is no such DAG.", Code.NotFound);
  });
  const { shown } = openList(stored);
  await vi.advanceTimersByTimeAsync(1000);
  expect(shown()).toBeUndefined();
  report({ changedDagIds: ["d"] });
  await vi.advanceTimersByTimeAsync(READ_MS);
  expect(shown()).toHaveLength(1);
});
