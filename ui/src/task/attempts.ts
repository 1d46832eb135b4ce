import { useQueryState } from "@/data/location";
import type { Attempt } from "@/gen/tradewind/v1/resources_pb";
import type { StateName } from "@/kit/states";

const OUTCOME_STATES: Record<string, StateName> = {
  success: "success",
  failed: "failed",
  skipped: "skipped",
  deferred: "deferred",
  rescheduled: "up_for_reschedule",
  stopped: "removed",
  lost: "failed",
};

export function attemptState({ outcome, startedAt }: Attempt): StateName {
  return OUTCOME_STATES[outcome] ?? (startedAt ? "running" : "queued");
}

export function outcomeOf(attempt: Attempt): string {
  return attempt.outcome || attemptState(attempt);
}

/** By id: such as `Try 2`, `Try 1, part 3` for one that defers or reschedules, or `Failure callback`. */
export function attemptNames(attempts: readonly Attempt[]): Map<string, string> {
  const parts = new Map<number, number>();
  const count = (tryNumber: number) => parts.get(tryNumber) ?? 0;
  const numbered = attempts.map((attempt) => {
    if (!attempt.callback) parts.set(attempt.tryNumber, count(attempt.tryNumber) + 1);
    return { attempt, part: count(attempt.tryNumber) };
  });
  return new Map(
    numbered.map(({ attempt: { attemptId, callback, tryNumber }, part }) => {
      const kind = callback.replace("dag_", "run ").replace("sla_", "SLA ");
      const name = callback
        ? `${kind.charAt(0).toUpperCase()}${kind.slice(1)} callback`
        : `Try ${tryNumber}${count(tryNumber) > 1 ? `, part ${part}` : ""}`;
      return [attemptId, name];
    }),
  );
}

/** The one in the address or else the latest, so that a new try takes over the page. */
export function useChosenAttempt(attempts: readonly Attempt[]) {
  const [chosen, choose] = useQueryState("attempt");
  const latest = attempts.findLast((each) => !each.callback) ?? attempts.at(-1);
  const attempt = attempts.find((each) => each.attemptId === chosen) ?? latest;
  return [attempt, (id: string) => choose(id === latest?.attemptId ? "" : id)] as const;
}
