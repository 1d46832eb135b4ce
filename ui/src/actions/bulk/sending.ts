import { create } from "@bufbuild/protobuf";
import { instanceKey } from "@/data/changes";
import { messageOf } from "@/data/client";
import { type Changes, ChangesSchema } from "@/gen/tradewind/v1/run_service_pb";
import type { Step } from "./operations";

// Of a browser's six connections, the watch and a log may each hold one.
const AT_ONCE = 3;

export interface Outcome<Row> {
  changes: Changes;
  refused: { step: Step<Row>; why: string }[];
}

/** Sends every step, whatever becomes of the others. An abort stops those that have not begun. */
export async function sendAll<Row>(
  steps: readonly Step<Row>[],
  mode: Parameters<Step<Row>["send"]>[0],
  signal: AbortSignal,
  onProgress?: (done: number) => void,
): Promise<Outcome<Row>> {
  const parts: Changes[] = [];
  const refused: Outcome<Row>["refused"] = [];
  const waiting = steps.entries();
  let done = 0;
  async function work() {
    for (const [index, step] of waiting) {
      try {
        if (signal.aborted) throw new Error("Stopped before its turn.");
        const { changes } = await step.send(mode);
        if (changes) parts[index] = changes;
      } catch (error) {
        refused.push({ step, why: messageOf(error) });
      }
      onProgress?.(++done);
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return { changes: merged(parts.flat()), refused };
}

/** Two steps may reach the same downstream task, which counts once. */
function merged(parts: readonly Changes[]): Changes {
  const listed = parts.flatMap((part) => part.first);
  const byKey = new Map(
    listed.map((each) => [each.taskInstance && instanceKey(each.taskInstance), each]),
  );
  const total = parts.reduce((sum, part) => sum + part.taskInstanceCount, 0n);
  return create(ChangesSchema, {
    first: [...byKey.values()],
    taskInstanceCount: total - BigInt(listed.length - byKey.size),
  });
}
