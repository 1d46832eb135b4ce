import { setQuery, useQueryString } from "@/data/location";

/** A run, a task or a group, or both. It is kept in the address, and the side panel shows it. */
export interface Selection {
  runId?: string;
  taskId?: string;
  mapIndex?: number;
  iteration?: number;
}

export function useSelection(): Selection {
  const query = useQueryString();
  const index = query.get("map") ?? "";
  return {
    runId: query.get("run") ?? undefined,
    taskId: query.get("task") ?? undefined,
    mapIndex: /^\d{1,9}$/.test(index) ? Number(index) : undefined,
  };
}

export function select({ runId, taskId, mapIndex = -1, iteration }: Selection): void {
  const ofThePanel = { attempt: undefined, at: undefined, iteration: iteration || undefined };
  // The Back button closes the panel, which on a phone covers the view.
  const before = new URLSearchParams(location.search);
  const push = !before.has("task") && Boolean(taskId || !before.has("run"));
  setQuery({ run: runId, task: taskId, map: mapIndex >= 0 && mapIndex, ...ofThePanel }, { push });
}
