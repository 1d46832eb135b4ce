import type { Dag, Run } from "@/gen/tradewind/v1/resources_pb";
import { lazy } from "@/kit/lazy";

/** A run's graph, in which each task links to its page. It fills a flex column. */
export const RunGraph = lazy<{ dag: Dag; run: Run }>(async () => ({
  default: (await import("./graph/TaskGraph")).TaskGraph,
}));
