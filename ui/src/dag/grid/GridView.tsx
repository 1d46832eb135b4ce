import { CalendarRange } from "lucide-react";
import { useMemo } from "react";
import { RUN_TYPES, storedRunTypes } from "@/browse/runTypes";
import {
  setQuery,
  useQueryList,
  useQueryState,
  useQueryString,
  useQueryTime,
} from "@/data/location";
import { useZone } from "@/data/preferences";
import { usePagedRpc } from "@/data/rpc";
import { formatTime } from "@/data/time";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { Button } from "@/kit/Button";
import { ErrorNotice, Loading } from "@/kit/feedback";
import { Checkbox, Field, SearchInput } from "@/kit/fields";
import { MultiSelect } from "@/kit/MultiSelect";
import { Toolbar } from "@/kit/Page";
import { Popover } from "@/kit/Popover";
import { StateIcon } from "@/kit/State";
import { RUN_STATE_NAMES, runStateOf, STATES } from "@/kit/states";
import { DateTimeInput } from "@/kit/Time";
import { FoldAll } from "../FoldAll";
import { branchesOf } from "../tree";
import { WithPanel } from "../WithPanel";
import { Grid } from "./Grid";

const STATE_OPTIONS = RUN_STATE_NAMES.map((value) => ({
  value,
  label: STATES[value].label,
  icon: <StateIcon state={value} decorative />,
}));
const RUN_FILTERS = ["state", "type", "from", "until"];

export function useGridRuns(dagId: string) {
  const query = useQueryString();
  const [earliest, latest] = [useQueryTime("from").value, useQueryTime("until").value];
  const request = {
    dagId,
    states: query.getAll("state").map(runStateOf).filter(Boolean),
    runTypes: storedRunTypes(query.getAll("type")),
    // Left out if open, so that the graph and the Gantt share the answer.
    logicalDate: (earliest ?? latest) && { earliest, latest },
  };
  return usePagedRpc(RunService.method.listRuns, request, (page) => page.runs);
}

export function GridView({ dag }: { dag: Dag }) {
  const runs = useGridRuns(dag.dagId);
  const branches = useMemo(() => branchesOf(dag), [dag]);
  const [text, setText] = useQueryState("q");
  const [only, setOnly] = useQueryState("only");
  const [states, setStates] = useQueryList("state");
  const [types, setTypes] = useQueryList("type");
  const query = useQueryString();
  const isFiltered = RUN_FILTERS.some((key) => query.has(key));
  const reset = () =>
    setQuery(Object.fromEntries([...RUN_FILTERS, "q", "only"].map((key) => [key, ""])));
  return (
    <>
      <Toolbar>
        <SearchInput label="Filter tasks" value={text} onChange={setText} />
        <FoldAll dag={dag} />
        <MultiSelect
          label="Run state"
          values={states}
          onChange={setStates}
          options={STATE_OPTIONS}
        />
        <MultiSelect label="Type" values={types} onChange={setTypes} options={RUN_TYPES} />
        <Dates />
        <Checkbox
          label="Failed tasks only"
          checked={only === "failed"}
          onChange={(on) => setOnly(on ? "failed" : "")}
        />
        {(isFiltered || text || only) && (
          <Button variant="ghost" onClick={reset}>
            Reset
          </Button>
        )}
      </Toolbar>
      <ErrorNotice error={runs.error} />
      <WithPanel dag={dag}>
        {runs.isPending ? (
          <Loading />
        ) : (
          <Grid
            key={RUN_FILTERS.map((key) => query.getAll(key)).join("\n")}
            dag={dag}
            branches={branches}
            runs={runs}
            text={text}
            onlyFailed={only === "failed"}
            noRuns={
              isFiltered
                ? "No run matches these filters."
                : "No runs yet. Each that is scheduled or triggered becomes a column."
            }
          />
        )}
      </WithPanel>
    </>
  );
}

function Dates() {
  const zone = useZone();
  const bounds = { from: useQueryTime("from"), until: useQueryTime("until") };
  const [first, last] = [bounds.from, bounds.until].map(
    ({ value }) => value && formatTime(value, zone, "date"),
  );
  const label =
    first && last
      ? [...new Set([first, last])].join(" to ")
      : first
        ? `From ${first}`
        : last && `Until ${last}`;
  return (
    <Popover label="Dates" trigger={<Button icon={CalendarRange}>{label ?? "Dates"}</Button>}>
      {(["from", "until"] as const).map((key) => (
        <Field key={key} label={key === "from" ? "From" : "Until"} hint={`Logical date, ${zone}`}>
          <DateTimeInput {...bounds[key]} />
        </Field>
      ))}
    </Popover>
  );
}
