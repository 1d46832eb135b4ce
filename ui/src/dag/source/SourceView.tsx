import { useVirtualizer } from "@tanstack/react-virtual";
import { FileCheck } from "lucide-react";
import { useMemo, useRef } from "react";
import type { Changes } from "@/data/changes";
import { setQuery, useQueryState } from "@/data/location";
import { useZone } from "@/data/preferences";
import { useRpc } from "@/data/rpc";
import { formatTime } from "@/data/time";
import { DagService, type DagSource } from "@/gen/tradewind/v1/dag_service_pb";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import { Tokens } from "@/kit/Code";
import { CopyButton } from "@/kit/CopyButton";
import { EmptyState, ErrorNotice, Loaded } from "@/kit/feedback";
import { Select } from "@/kit/fields";
import { Toolbar } from "@/kit/Page";
import { changedLines, type Line, linesOf } from "./lines";
import styles from "./source.module.css";

const LINE_HEIGHT = 20;
// A file of no more lines is rendered whole, so that the browser can search it.
const FEW_LINES = 1000;
const SIGNS = { added: "+", removed: "−", gap: "" };

export default function SourceView({ dag: { dagId } }: { dag: Dag }) {
  const zone = useZone();
  const [digest] = useQueryState("version");
  const [since, setSince] = useQueryState("since");
  const live = { stale: (changes: Changes) => changes.dagIds.has(dagId) };
  const listed = useRpc(DagService.method.listDagSources, { dagId }, { live });
  const shown = useRpc(DagService.method.getDagSource, { dagId, digest });
  const earlier = useRpc(
    DagService.method.getDagSource,
    { dagId, digest: since },
    { enabled: Boolean(since) },
  );

  // An edit that was undone is listed twice. Only the first in the list counts.
  const versions = (listed.data?.sources ?? []).filter(
    (each, place, all) => all.findIndex((other) => other.digest === each.digest) === place,
  );
  const nameOf = ({ foundAt, commit }: DagSource) =>
    [formatTime(foundAt ?? 0, zone), commit.slice(0, 8)].filter(Boolean).join(" · ");
  const others = versions.filter((each) => each.digest !== (digest || versions[0]?.digest));
  const [source, before] = [shown.data?.source, since ? earlier.data?.source : undefined];
  const lines = useMemo(() => {
    if (source === undefined) return [];
    return before === undefined ? linesOf(source) : changedLines(before, source);
  }, [source, before]);
  const count = (kind: Line["kind"]) => lines.filter((line) => line.kind === kind).length;
  return (
    <>
      <Toolbar
        end={
          shown.data && (
            <>
              <code className="muted truncate">{shown.data.file}</code>
              <CopyButton label="Copy the source" text={shown.data.source} />
            </>
          )
        }
      >
        {versions.length > 1 ? (
          <>
            <Select
              aria-label="Version"
              value={digest}
              onChange={(version) => setQuery({ version, since: undefined })}
              options={versions.map((each, place) =>
                place
                  ? { value: each.digest, label: nameOf(each) }
                  : { value: "", label: `Current · ${nameOf(each)}` },
              )}
            />
            <Select
              aria-label="Compare with"
              value={since}
              onChange={setSince}
              options={[
                { value: "", label: "Compare with…" },
                ...others.map((each) => ({
                  value: each.digest,
                  label: `Changes from ${nameOf(each)}`,
                })),
              ]}
            />
            {before !== undefined && (
              <span className="muted small">
                {count("added")} added, {count("removed")} removed
              </span>
            )}
          </>
        ) : (
          listed.data && (
            <span className="muted small">After an edit, its versions can be compared here.</span>
          )
        )}
      </Toolbar>
      <ErrorNotice error={shown.data && listed.error} />
      <Loaded query={since && shown.data ? earlier : shown}>
        {() =>
          lines.length ? (
            <Listing key={`${digest} ${since}`} lines={lines} isComparison={before !== undefined} />
          ) : (
            <EmptyState icon={FileCheck} title="No line differs">
              These versions differ only in their encoding or line endings.
            </EmptyState>
          )
        }
      </Loaded>
    </>
  );
}

function Listing({ lines, isComparison }: { lines: Line[]; isComparison: boolean }) {
  const scroller = useRef<HTMLElement>(null);
  const virtual = useVirtualizer({
    count: lines.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => LINE_HEIGHT,
    overscan: lines.length <= FEW_LINES ? FEW_LINES : 40,
  });
  const items = virtual.getVirtualItems();
  return (
    <section ref={scroller} aria-label="Source" tabIndex={0} className={styles.listing}>
      <pre
        style={{
          height: virtual.getTotalSize(),
          paddingTop: items[0]?.start,
          lineHeight: `${LINE_HEIGHT}px`,
        }}
      >
        {items.map(({ index }) => {
          const { tokens, before, after, kind } = lines[index] as Line;
          return (
            <div key={index} data-kind={kind} className={styles.line}>
              {isComparison && <span className={styles.number}>{before}</span>}
              <span className={styles.number}>{after}</span>
              <span className={styles.sign}>{kind && SIGNS[kind]}</span>
              <Tokens tokens={tokens} />
            </div>
          );
        })}
      </pre>
    </section>
  );
}
