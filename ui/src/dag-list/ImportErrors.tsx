import { useCan } from "@/data/caller";
import { useQueryState } from "@/data/location";
import { usePagedRpc } from "@/data/rpc";
import { counted } from "@/data/text";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import type { ImportError } from "@/gen/tradewind/v1/resources_pb";
import { Button } from "@/kit/Button";
import { Code } from "@/kit/Code";
import { Dialog } from "@/kit/Dialog";
import { Badge, Notice } from "@/kit/feedback";
import { Time } from "@/kit/Time";
import styles from "./DagList.module.css";

function placeOf({ bundle, file, line }: ImportError): string {
  if (!file) return `Bundle ${bundle}`;
  return line ? `${file}:${line}` : file;
}

/** A notice of the files that do not load, if there are any, which opens to all their errors. */
export function ImportErrors({ team }: { team: string }) {
  const enabled = useCan()("source.read", team || undefined);
  const errors = usePagedRpc(
    DagService.method.listImportErrors,
    { team, pageSize: 20, includeTotalSize: true },
    (page) => page.importErrors,
    { enabled },
  );
  const [shown, setShown] = useQueryState("show");
  const [first] = errors.items;
  if (!first || !enabled) return null;
  const title = counted(errors.total ?? 0, "import error");
  return (
    <>
      <Notice
        tone="danger"
        action={
          <Button size="small" onClick={() => setShown("import-errors")}>
            Show {errors.total === 1 ? "the error" : "all"}
          </Button>
        }
      >
        <div className={styles.summary}>
          <strong>{title}</strong> <code>{placeOf(first)}</code> {first.message}
        </div>
      </Notice>
      {shown === "import-errors" && (
        <Dialog
          title={title}
          size="large"
          description="A DAG whose file no longer loads keeps running its last good version. Save a fix, and its error goes away."
          onClose={() => setShown("")}
        >
          {errors.items.map((error) => (
            <article key={error.number} className={styles.error}>
              <div className="row wrap">
                <h3 className="mono">{placeOf(error)}</h3>
                <Badge title={`A bundle of the team ${error.team}`}>{error.bundle}</Badge>
                <span className="muted small">
                  <Time value={error.foundAt} relative />
                </span>
              </div>
              <p>{error.message}</p>
              {error.traceback && <Code code={error.traceback} wrap={false} maxHeight="16rem" />}
            </article>
          ))}
          {errors.hasMore && <Button onClick={errors.loadMore}>Show more</Button>}
        </Dialog>
      )}
    </>
  );
}
