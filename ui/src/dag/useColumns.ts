import { useQueries } from "@tanstack/react-query";
import type { Live } from "@/data/cache";
import { runKey } from "@/data/changes";
import { call } from "@/data/client";
import { MINUTE } from "@/data/time";
import { HistoryService } from "@/gen/tradewind/v1/history_service_pb";
import { type Column, columnsOf, isTallied, withChanges } from "./columns";

const { getGrid } = HistoryService.method;
const RUNS_IN_A_CALL = 25;

let gathering: { dagId: string; runIds: string[]; read: Promise<Map<string, Column>> } | undefined;

/** Each run is cached by itself, and those that are wanted together share a call. */
async function readColumn(dagId: string, runId: string): Promise<Column> {
  if (gathering?.dagId !== dagId || gathering.runIds.length === RUNS_IN_A_CALL) {
    const runIds: string[] = [];
    const read = Promise.resolve().then(async () => {
      gathering = undefined;
      return columnsOf(await call(getGrid, { dagId, runIds }));
    });
    gathering = { dagId, runIds, read };
  }
  gathering.runIds.push(runId);
  return (await gathering.read).get(runId) ?? new Map();
}

function columnQuery(dagId: string, runId: string) {
  const live: Live<Column> = {
    patch: (column, changes) => withChanges(column, changes.instancesOf(dagId, runId)),
    stale: (changes, column) =>
      changes.runs.has(runKey({ dagId, runId })) ||
      changes.instancesOf(dagId, runId).some((each) => isTallied(column, each)),
  };
  return {
    queryKey: [getGrid.parent.typeName, getGrid.name, dagId, runId],
    queryFn: () => readColumn(dagId, runId),
    staleTime: MINUTE,
    structuralSharing: false,
    meta: { live },
  };
}

/** For each run its column, once read, kept current by the watch. */
export function useColumns(dagId: string, runIds: readonly string[]) {
  const results = useQueries({ queries: runIds.map((runId) => columnQuery(dagId, runId)) });
  return {
    columns: results.map(({ data }) => data),
    isPending: results.some(({ isPending }) => isPending),
    error: results.find(({ error }) => error)?.error,
  };
}
