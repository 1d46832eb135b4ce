import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import type { GraphEdge } from "@/graph/Graph";

/** A label on an edge to or from a group goes to one of the edges between their tasks. */
export function edgesOf({ tasks, labelledEdges }: Dag): GraphEdge[] {
  const labels = new Map(
    labelledEdges.map((each) => [`${each.upstreamId}\n${each.downstreamId}`, each.label]),
  );
  const byId = new Map(tasks.map((task) => [task.taskId, task]));
  return tasks.flatMap((from) =>
    from.downstreamTaskIds.map((toId) => {
      const to = byId.get(toId);
      const edge: GraphEdge = { from: from.taskId, to: toId };
      if (from.isSetup && to?.isTeardown) edge.dashed = true;
      if (!labels.size) return edge;
      const keys = [from.taskId, ...from.groupIds].flatMap((start) =>
        [toId, ...(to?.groupIds ?? [])].map((end) => `${start}\n${end}`),
      );
      const key = keys.find((each) => labels.has(each)) ?? "";
      edge.label = labels.get(key);
      labels.delete(key);
      return edge;
    }),
  );
}
