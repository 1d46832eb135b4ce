import { counted, formatNumber } from "@/data/text";
import type {
  CreateBackfillResponse,
  CreateBackfillResponse_Date as PlannedDate,
} from "@/gen/tradewind/v1/backfill_service_pb";
import { Badge } from "@/kit/feedback";
import { StateBadge } from "@/kit/State";
import { runStateName } from "@/kit/states";
import { Time } from "@/kit/Time";
import { PreviewBox } from "./PreviewBox";
import type { Preview } from "./usePreview";

// Of a long range, its two ends say the most.
const AT_EACH_END = 100;
const ACTIONS: Record<string, string> = {
  create: "New run",
  rerun: "Rerun",
  "pass over": "Left as is",
};

export function BackfillDates({ preview }: { preview: Preview<CreateBackfillResponse> }) {
  const dates = preview.data?.dates ?? [];
  const parts = Object.entries({ create: "new", rerun: "to rerun", "pass over": "left as is" })
    .map(
      ([action, words]) => [dates.filter((each) => each.action === action).length, words] as const,
    )
    .filter(([count]) => count > 0)
    .map(([count, words]) => `${formatNumber(count)} ${words}`);
  const between = Math.max(dates.length - 2 * AT_EACH_END, 0);
  return (
    <PreviewBox preview={preview} summary={`${counted(dates.length, "date")}: ${parts.join(", ")}`}>
      {dates.slice(0, AT_EACH_END).map(row)}
      {between > 0 && <li className="muted">{counted(between, "more date")}</li>}
      {dates.slice(AT_EACH_END + between).map(row)}
    </PreviewBox>
  );
}

function row({ logicalDate, action, existingState }: PlannedDate) {
  return (
    <li key={`${logicalDate?.seconds}.${logicalDate?.nanos}`}>
      <span className="grow">
        <Time value={logicalDate} />
      </span>
      {existingState !== 0 && <StateBadge plain state={runStateName(existingState)} />}
      <Badge tone={action === "pass over" ? undefined : "info"}>{ACTIONS[action]}</Badge>
    </li>
  );
}
