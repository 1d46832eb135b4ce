import { ArrowDownToLine, ArrowUpToLine, CircleX, Download, WrapText } from "lucide-react";
import { type ReactNode, useEffect, useEffectEvent, useState } from "react";
import { address } from "@/data/addresses";
import { setQuery, useQueryChoice, useQueryState } from "@/data/location";
import { preference } from "@/data/preferences";
import { LogLevel } from "@/gen/tradewind/v1/log_service_pb";
import type { Attempt } from "@/gen/tradewind/v1/resources_pb";
import { buttonClass, IconButton } from "@/kit/Button";
import { Badge, EmptyState, ErrorNotice, ErrorState, Loading } from "@/kit/feedback";
import { SearchInput, Select } from "@/kit/fields";
import { LogLines } from "./LogLines";
import styles from "./log.module.css";
import { Matches } from "./Matches";
import { LogReader, type Place } from "./reader";
import { useLogSearch } from "./useLogSearch";

const wrapChoice = preference("wrap", (stored) => (stored === "off" ? "off" : "on"));
const LEVELS = { all: LogLevel.UNSPECIFIED, warning: LogLevel.WARNING, error: LogLevel.ERROR };
const LEVEL_OPTIONS = [
  { value: "all", label: "Any level" },
  { value: "warning", label: "Warning+" },
  { value: "error", label: "Error" },
] as const;
const megabytes = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

interface Props {
  dagId: string;
  runId: string;
  attempt: Attempt;
  /** At the start of the toolbar, such as a choice of attempt. */
  children?: ReactNode;
}

export function LogView(props: Props) {
  return <OneLog key={props.attempt.attemptId} {...props} />;
}

function OneLog({ dagId, runId, attempt, children }: Props) {
  const { attemptId } = attempt;
  const [reader] = useState(() => new LogReader({ dagId, runId, attemptId }));
  const state = reader.store.use();
  const { lines, error, isComplete, shown, size } = state;
  const wrap = wrapChoice.use() === "on";
  const [find, setFind] = useQueryState("find");
  const [level, setLevel] = useQueryChoice("level", ["all", "warning", "error"]);
  const search = useLogSearch(reader.name, find, LEVELS[level]);
  const current = search.matches.findIndex((match) => Number(match.offset) === shown?.focus);

  useEffect(() => {
    reader.open(linkedPlace(attemptId) ?? "error");
    const onVisibility = () => {
      const { lines, isBusy, isComplete } = reader.store.get();
      if (!lines || isBusy || isComplete) return;
      if (document.hidden) reader.pause();
      else reader.resume();
    };
    document.addEventListener("visibilitychange", onVisibility);
    return () => {
      document.removeEventListener("visibilitychange", onVisibility);
      reader.pause();
    };
  }, [reader, attemptId]);

  function go(place: Place) {
    setQuery({ at: typeof place === "number" && `${attemptId}-${place}` });
    reader.open(place);
  }
  function choose(index: number) {
    const { matches, hasMore } = search;
    if (index >= matches.length && hasMore) return search.more();
    const match = matches.at(index % matches.length);
    if (match) go(Number(match.offset));
  }
  // A link to one match keeps its place. Any other search goes to its first.
  const [linkedSearch] = useState(linkedPlace(attemptId) === undefined ? "" : level + find);
  const first = search.matches[0]?.offset;
  const showFirst = useEffectEvent(() => level + find !== linkedSearch && choose(0));
  useEffect(() => {
    if (first !== undefined) showFirst();
  }, [first]);

  const file = `${dagId}.${attempt.taskId || attempt.callback}.${attemptId}.log`;
  const download = { dag_id: dagId, run_id: runId, attempt_id: attemptId };
  return (
    <div className={styles.view}>
      <div className={styles.toolbar}>
        {children}
        <form
          className={styles.search}
          onSubmit={(event) => {
            event.preventDefault();
            choose(current + 1);
          }}
        >
          <SearchInput label="Search the log" value={find} onChange={setFind} />
        </form>
        <Select aria-label="Level" value={level} options={LEVEL_OPTIONS} onChange={setLevel} />
        <div className={styles.tools}>
          {lines && !isComplete && !attempt.outcome && <Badge tone="info">Live</Badge>}
          {size >= 1e6 && (
            <span className="muted small hide-on-phone">{megabytes.format(size / 1e6)} MB</span>
          )}
          {attempt.outcome === "failed" && (
            <IconButton icon={CircleX} label="Go to the error" onClick={() => go("error")} />
          )}
          <IconButton icon={ArrowUpToLine} label="Go to the start" onClick={() => go("start")} />
          <IconButton icon={ArrowDownToLine} label="Go to the end" onClick={() => go("end")} />
          <IconButton
            icon={WrapText}
            label="Wrap long lines"
            aria-pressed={wrap}
            onClick={() => wrapChoice.set(wrap ? "off" : "on")}
          />
          <a
            href={address(["download", "log"], download)}
            download={file}
            aria-label="Download the log"
            title="Download the log"
            className={buttonClass({ variant: "ghost" })}
          >
            <Download size={15} />
          </a>
        </div>
      </div>
      {search.isOn && <Matches search={search} find={find} current={current} onChoose={choose} />}
      {lines ? (
        <>
          <ErrorNotice error={error} />
          {lines.length > 0 ? (
            <LogLines reader={reader} state={{ ...state, lines }} find={find} wrap={wrap} />
          ) : (
            <EmptyState title={isComplete ? "This attempt wrote nothing" : "Nothing written yet"}>
              {isComplete ? attempt.reason : "Lines appear here as the task prints or logs them."}
            </EmptyState>
          )}
        </>
      ) : error ? (
        <ErrorState error={error} retry={() => reader.open("error")} />
      ) : (
        <Loading />
      )}
    </div>
  );
}

/** The offset in the address, if it is one of this attempt's log. */
function linkedPlace(attemptId: string): number | undefined {
  const [, id, offset] =
    /^(\w+)-(\d+)$/.exec(new URLSearchParams(location.search).get("at") ?? "") ?? [];
  return id === attemptId ? Number(offset) : undefined;
}
