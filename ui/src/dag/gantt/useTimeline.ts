import { useRpc } from "@/data/rpc";
import { HistoryService } from "@/gen/tradewind/v1/history_service_pb";

export function useTimeline(dagId: string, runId: string | undefined) {
  return useRpc(
    HistoryService.method.getTimeline,
    { dagId, runId },
    { enabled: Boolean(runId), live: { stale: (changes) => changes.touches(dagId, runId) } },
  );
}
