import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Changes } from "@/data/changes";
import { type Run, RunSchema } from "@/gen/tradewind/v1/resources_pb";
import { WatchChangesResponseSchema } from "@/gen/tradewind/v1/run_service_pb";
import { RUNS_PER_DAG, withChanges } from "./recent";

const change = fc.record({
  dagId: fc.constantFrom("a", "b", "unlisted"),
  day: fc.nat(30),
  state: fc.integer({ min: 1, max: 4 }),
});

test("following the changes gives what a new read would", () => {
  fc.assert(
    fc.property(fc.array(fc.array(change), { size: "medium" }), (batches) => {
      const stored: Record<string, Run[]> = { a: [], b: [], unlisted: [] };
      let shown: Run[] = [];
      for (const batch of batches) {
        const runs = batch.map(({ dagId, day, state }) => {
          const run = create(RunSchema, {
            dagId,
            runId: `${day}`,
            state,
            logicalDate: timestampFromMs(day),
          });
          (stored[dagId] as Run[])[day] = run;
          return run;
        });
        shown = withChanges(
          shown,
          ["a", "b"],
          new Changes().add(create(WatchChangesResponseSchema, { runs })),
        );
      }
      expect(shown).toEqual(
        [stored.a, stored.b].flatMap((runs = []) => runs.filter(Boolean).slice(-RUNS_PER_DAG)),
      );
    }),
    { numRuns: 30 },
  );
});
