import { usePagedRpc } from "@/data/rpc";
import { formatNumber } from "@/data/text";
import { SystemService } from "@/gen/tradewind/v1/system_service_pb";
import { Badge } from "@/kit/feedback";
import { Collection } from "../parts/Collection";
import { FOLLOWS_TASKS, Meter } from "../parts/Meter";

export function Executors() {
  const rows = usePagedRpc(SystemService.method.listExecutors, {}, (page) => page.executors, {
    all: true,
    live: FOLLOWS_TASKS,
  });
  return (
    <Collection
      noun="executor"
      rows={rows}
      idHeader="Id"
      idOf={(executor) => executor.executorId}
      wordsOf={({ executorId, hostname, queues }) => [executorId, hostname, ...queues]}
      columns={[
        {
          header: "Status",
          width: "6rem",
          cell: ({ inTouch }) => (
            <Badge tone={inTouch ? "success" : "danger"}>
              {inTouch ? "In touch" : "Out of touch"}
            </Badge>
          ),
        },
        {
          header: "Slots in use",
          width: "minmax(6rem, 1fr)",
          cell: (each) => <Meter used={each.attemptCount} limit={each.capacity} />,
        },
        {
          header: "Triggers",
          width: "4.5rem",
          hideOnPhone: true,
          cell: (each) => formatNumber(each.triggerCount),
        },
        { header: "Queues", hideOnPhone: true, cell: (each) => each.queues.join(", ") || "All" },
        { header: "Host", hideOnPhone: true, cell: (each) => each.hostname },
      ]}
      whenEmpty="No task can run until one connects. Start one with tradewind executor."
    />
  );
}
