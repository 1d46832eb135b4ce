/** Filters that live in the query string. Each hook gives its part of a request, and its control. */

import { CalendarRange, SearchX } from "lucide-react";
import {
  setQuery,
  useQueryList,
  useQueryState,
  useQueryString,
  useQueryTime,
} from "@/data/location";
import { useZone } from "@/data/preferences";
import { type Paged, useRpc } from "@/data/rpc";
import { counted, formatNumber } from "@/data/text";
import { formatTime, type Moment } from "@/data/time";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import { Button } from "@/kit/Button";
import { Badge, EmptyState } from "@/kit/feedback";
import { Field, SearchInput } from "@/kit/fields";
import { MultiSelect } from "@/kit/MultiSelect";
import { Popover } from "@/kit/Popover";
import { StateIcon } from "@/kit/State";
import { STATES, type StateName } from "@/kit/states";
import { TeamFilter } from "@/kit/TeamFilter";
import { DateTimeInput } from "@/kit/Time";

const KEYS = ["state", "dag", "team", "from", "to", "type", "id", "task", "backfill"];
const MOST_DAGS = 100;

export function useStateFilter(names: readonly StateName[], key = "state") {
  const [chosen, onChange] = useQueryList(key);
  const states = names.filter((name) => chosen.includes(name));
  const options = names.map((value) => ({
    value,
    label: STATES[value].label,
    icon: <StateIcon state={value} size={14} decorative />,
  }));
  return {
    states,
    control: <MultiSelect label="State" values={states} {...{ options, onChange }} />,
  };
}

/** By team, and by a part of the DAG's id. A text that is one DAG's whole id means that DAG. */
export function useOwnerFilter(enabled: boolean) {
  const [typed, setTyped] = useQueryState("dag");
  const [chosenTeam] = useQueryState("team");
  const [text, team] = enabled ? [typed.trim(), chosenTeam] : ["", ""];
  const { data, isFetched } = useRpc(
    DagService.method.listDags,
    { dagIdContains: text, team, pageSize: MOST_DAGS, includeInactive: true },
    { enabled: Boolean(text) },
  );
  const found = data?.dags.map((dag) => dag.dagId) ?? [];
  const isOne = found.length === 0 || found.includes(text);
  return {
    request: { team, dagIds: text ? (isOne ? [text] : found) : [] },
    isReady: !text || isFetched,
    control: enabled && (
      <>
        <SearchInput label="DAG" value={typed} onChange={setTyped} />
        {!isOne && data?.nextPageToken && <Badge tone="warning">First {MOST_DAGS} DAGs only</Badge>}
        <TeamFilter />
      </>
    ),
  };
}

export function useDateFilter() {
  const zone = useZone();
  const [from, to] = [useQueryTime("from"), useQueryTime("to")];
  const [earliest, latest] = [from.value, to.value];
  const day = (moment?: Moment) => (moment ? formatTime(moment, zone, "date") : "…");
  const isOn = Boolean(earliest || latest);
  const trigger = (
    <Button icon={CalendarRange}>{isOn ? `${day(earliest)} – ${day(latest)}` : "Dates"}</Button>
  );
  return {
    logicalDate: isOn ? { earliest, latest } : undefined,
    control: (
      <Popover label="Logical dates" trigger={trigger}>
        <Field label="Logical date from">
          <DateTimeInput {...from} />
        </Field>
        <Field label="Until" hint={`In ${zone}.`}>
          <DateTimeInput {...to} />
        </Field>
        {isOn && (
          <Button size="small" onClick={() => setQuery({ from: "", to: "" })}>
            Any date
          </Button>
        )}
      </Popover>
    ),
  };
}

/** What an empty list says if a filter is on; otherwise nothing. */
export function useNoMatch(keys: readonly string[] = KEYS) {
  const params = useQueryString();
  if (!keys.some((key) => params.has(key))) return undefined;
  const reset = () => setQuery(Object.fromEntries(keys.map((key) => [key, ""])));
  return (
    <EmptyState
      icon={SearchX}
      title="Nothing fits these filters"
      action={<Button onClick={reset}>Reset the filters</Button>}
    />
  );
}

export function Total({ list, noun }: { list: Paged<unknown>; noun: string }) {
  const { total, isTotalCapped } = list;
  if (total === undefined) return null;
  return (
    <span className="muted small numeric">
      {isTotalCapped ? `${formatNumber(total)}+ ${noun}s` : counted(total, noun)}
    </span>
  );
}
