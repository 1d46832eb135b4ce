/** The scheduled runs that do not exist yet: those that should by now, and those to come. */

import { AlarmClock, CalendarClock } from "lucide-react";
import { address, dagAddress } from "@/data/addresses";
import { useRpc } from "@/data/rpc";
import { MINUTE, toMs } from "@/data/time";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { Loading } from "@/kit/feedback";
import { Time, useNow } from "@/kit/Time";
import { Item, Section } from "./Section";
import { Why } from "./Why";

const LATE_AFTER_MS = MINUTE;
const MOST_READ = 50;
const MOST_SHOWN = 5;

function useSchedule(team: string) {
  const request = { team, paused: false, orderBy: "next_run_after", pageSize: MOST_READ };
  const { data, isPending } = useRpc(DagService.method.listDags, request, { keepPrevious: true });
  const now = useNow();
  const scheduled = data?.dags.filter((dag) => dag.nextRunAfter) ?? [];
  const isLate = (dag: Dag) => now - toMs(dag.nextRunAfter ?? now) > LATE_AFTER_MS;
  return {
    isPending,
    late: scheduled.filter(isLate),
    coming: scheduled.filter((dag) => !isLate(dag)),
    more: {
      label: "All by next run",
      href: address(["dags"], { team, state: "active", order: "next_run_after" }),
    },
  };
}

export function Late({ team }: { team: string }) {
  const { late, more, isPending } = useSchedule(team);
  return (
    <Section
      title="Late"
      tone="warning"
      count={late.length}
      atLeast={late.length === MOST_READ}
      more={late.length > MOST_SHOWN ? more : undefined}
      empty={isPending ? <span aria-busy /> : "No scheduled run is overdue."}
    >
      {late.slice(0, MOST_SHOWN).map(({ dagId, nextRunAfter }) => (
        <Item
          key={dagId}
          icon={<AlarmClock size={16} color="var(--warning)" />}
          name={dagId}
          href={dagAddress(dagId)}
          aside={
            <span>
              due <Time value={nextRunAfter} relative />
            </span>
          }
        >
          <Why dagId={dagId} />
        </Item>
      ))}
    </Section>
  );
}

export function UpNext({ team }: { team: string }) {
  const { coming, late, more, isPending } = useSchedule(team);
  if (late.length === MOST_READ) return null;
  return (
    <Section
      title="Up next"
      more={more}
      empty={
        isPending ? <Loading /> : "No run is scheduled. A new DAG is paused until you switch it on."
      }
    >
      {coming.slice(0, MOST_SHOWN).map(({ dagId, nextRunAfter }) => (
        <Item
          key={dagId}
          icon={<CalendarClock size={16} className="muted" />}
          name={dagId}
          href={dagAddress(dagId)}
          aside={<Time value={nextRunAfter} relative />}
        />
      ))}
    </Section>
  );
}
