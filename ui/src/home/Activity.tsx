import { useZone } from "@/data/preferences";
import { useRpc } from "@/data/rpc";
import { formatNumber } from "@/data/text";
import { formatTime, toMs } from "@/data/time";
import { type GetActivityResponse, OverviewService } from "@/gen/tradewind/v1/overview_service_pb";
import { Loaded } from "@/kit/feedback";
import { Card } from "@/kit/Page";
import { StateIcon } from "@/kit/State";
import styles from "./Home.module.css";

export function Activity({ team }: { team: string }) {
  const activity = useRpc(
    OverviewService.method.getActivity,
    { team },
    {
      keepPrevious: true,
      live: { stale: ({ runs }) => [...runs.values()].some((run) => run.endedAt) },
    },
  );
  return (
    <Card title={activity.data?.capped ? "The latest 20,000 runs" : "Runs in the last 24 hours"}>
      <Loaded query={activity}>{({ hours }) => <Chart hours={hours} />}</Loaded>
    </Card>
  );
}

function Chart({ hours }: Pick<GetActivityResponse, "hours">) {
  const zone = useZone();
  const total = (outcome: "succeeded" | "failed") =>
    formatNumber(hours.reduce((sum, hour) => sum + hour[outcome], 0));
  const highest = Math.max(1, ...hours.map((hour) => hour.succeeded + hour.failed));
  const clock = (index: number) => formatTime(hours[index]?.start ?? 0, zone, "minute").slice(-5);
  return (
    <>
      <div className={styles.totals}>
        <span>
          <StateIcon state="success" decorative />
          <strong>{total("succeeded")}</strong> succeeded
        </span>
        <span>
          <StateIcon state="failed" decorative />
          <strong>{total("failed")}</strong> failed
        </span>
      </div>
      <div role="img" aria-label="Runs that ended in each hour">
        <div className={styles.chart}>
          {hours.map(({ start, succeeded, failed }, index) => (
            <div
              key={toMs(start ?? index)}
              title={`From ${clock(index)}: ${succeeded} succeeded, ${failed} failed`}
            >
              {failed > 0 && (
                <span
                  className={styles.failed}
                  style={{ height: `${(100 * failed) / highest}%` }}
                />
              )}
              {succeeded > 0 && <span style={{ height: `${(100 * succeeded) / highest}%` }} />}
            </div>
          ))}
        </div>
        <div className={styles.axis}>
          {[0, 6, 12, 18].map((index) => (
            <span key={index}>{clock(index)}</span>
          ))}
        </div>
      </div>
    </>
  );
}
