/** The cache of responses, and how changes from the watch keep it current. */

import { Code } from "@connectrpc/connect";
import { type Query, QueryClient } from "@tanstack/react-query";
import type { Changes } from "./changes";
import { hasCode, isTransient } from "./client";
import { listen, watchStatus } from "./watch";

/** How one query follows the watch. Both are called for every batch, so they are cheap. */
export interface Live<Data> {
  /** The data with these changes in it; the same object if they do not touch it. */
  patch?(data: Data, changes: Changes): Data;
  /** Whether it must be read again. Such reads are paced. It sees the data before `patch`. */
  stale?(changes: Changes, data: Data): boolean;
}

// Each read that changes cause puts its query in debt, by some times as long as it took. Within
// its credit the next may follow closely, so that a change shows at once. Past that it waits.
const COST_FACTOR = 4;
const LEAST_COST_MS = 1000;
const MOST_COST_MS = 5000;
const CREDIT_MS = 10_000;
const LEAST_REST_MS = 100;
const paidOffAt = new WeakMap<Query, number>();

function restAfterRead(query: Query, began: number): number {
  const now = performance.now();
  const cost = Math.min(Math.max(COST_FACTOR * (now - began), LEAST_COST_MS), MOST_COST_MS);
  const debt = Math.max((paidOffAt.get(query) ?? 0) - now, 0) + cost;
  paidOffAt.set(query, now + debt);
  return Math.max(debt - CREDIT_MS, LEAST_REST_MS);
}

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      staleTime: 5000,
      gcTime: 60_000,
      retry: (failures, error) => failures < 2 && isTransient(error),
      retryDelay: 300,
      // The server may well be on this machine.
      networkMode: "always",
    },
    mutations: { networkMode: "always" },
  },
});

const cache = queryClient.getQueryCache();
// A response may be older than the changes that arrived while it was on its way.
const overtaking = new WeakMap<Query, Changes[]>();
const refreshing = new WeakMap<Query, { again: boolean }>();

async function refresh(query: Query) {
  const running = refreshing.get(query);
  if (running) {
    running.again = true;
    return;
  }
  const turn = { again: true };
  refreshing.set(query, turn);
  while (turn.again) {
    // A read that is under way may have begun before the change.
    if (query.state.fetchStatus === "fetching") await query.promise?.catch(() => {});
    turn.again = false;
    const began = performance.now();
    await queryClient.invalidateQueries({ predicate: (each) => each === query });
    const pause = restAfterRead(query, began);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
  refreshing.delete(query);
}

function apply(query: Query, changes: Changes) {
  const live = query.meta?.live as Live<unknown> | undefined;
  const { data, dataUpdatedAt, isInvalidated } = query.state;
  if (!live || data === undefined) return;
  if (live.stale?.(changes, data)) void refresh(query);
  const patched = live.patch?.(data, changes) ?? data;
  if (patched === data) return;
  query.setData(patched, { manual: true, updatedAt: dataUpdatedAt });
  if (isInvalidated) query.invalidate();
}

cache.subscribe((event) => {
  if (event.type !== "updated") return;
  const { query, action } = event;
  if (action.type === "error") overtaking.delete(query);
  if (action.type !== "success" || action.manual) return;
  const missed = overtaking.get(query) ?? [];
  overtaking.delete(query);
  for (const changes of missed) apply(query, changes);
});

export function applyChanges(changes: Changes): void {
  for (const query of cache.getAll()) {
    if (!query.meta?.live) continue;
    if (query.state.fetchStatus === "fetching") {
      overtaking.set(query, [...(overtaking.get(query) ?? []), changes]);
    }
    apply(query, changes);
    if (mayNowExist(query, changes)) void refresh(query);
  }
}

/** Such as a task instance whose run was still queued when its page was opened. */
function mayNowExist(query: Query, changes: Changes): boolean {
  if (!hasCode(query.state.error, Code.NotFound)) return false;
  const { dagId = "", runId } = query.queryKey[2] as { dagId?: string; runId?: string };
  return changes.dagIds.has(dagId) || changes.touches(dagId, runId);
}

function refreshWhere(isWanted: (query: Query) => unknown) {
  for (const query of cache.getAll()) if (isWanted(query)) void refresh(query);
}

listen({ onChanges: applyChanges, onReadAgain: () => refreshWhere((query) => query.meta?.live) });

// What broke the watch has most likely failed some reads too.
watchStatus.subscribe(() => {
  if (watchStatus.get() === "live") refreshWhere((query) => query.state.error);
});
