import type { Changes } from "@/data/changes";
import { TaskState } from "@/gen/tradewind/v1/resources_pb";

/** The watch has no events of assets. One comes of a task's success, and may start a run. */
export const FOLLOWS_EVENTS = {
  stale: ({ dagIds, runs, instances }: Changes) =>
    dagIds.size + runs.size > 0 ||
    [...instances.values()].some((each) => each.state === TaskState.SUCCESS),
};
