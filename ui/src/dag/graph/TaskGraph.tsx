import { ArrowDownRight, ArrowUpRight, Layers } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import { taskAddress } from "@/data/addresses";
import { useQueryState } from "@/data/location";
import { useRpc } from "@/data/rpc";
import { counted } from "@/data/text";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import type { Dag, Run, Task } from "@/gen/tradewind/v1/resources_pb";
import { type Direction, Graph, type GraphNode } from "@/graph/Graph";
import { Badge, EmptyState, ErrorNotice } from "@/kit/feedback";
import { Select } from "@/kit/fields";
import { type Column, inWords, summarize } from "../columns";
import { FoldAll } from "../FoldAll";
import { type Branch, branchesOf } from "../tree";
import { useColumns } from "../useColumns";
import { useFolding } from "../useFolding";
import { DIRECTIONS, directionNamed } from "../views";
import { edgesOf } from "./shape";

const ICONS = {
  setup: <ArrowUpRight size={15} aria-hidden />,
  teardown: <ArrowDownRight size={15} aria-hidden />,
  mapped: <Layers size={15} aria-hidden />,
};
const DIRECTION_OPTIONS = Object.entries(DIRECTIONS).map(([value, label]) => ({ value, label }));

function kindOf({ isSetup, isTeardown, isMapped }: Task) {
  return (isSetup && "setup") || (isTeardown && "teardown") || (isMapped && "mapped") || undefined;
}

function nodeOf({ id, label, parentId, isGroup, taskIds, task }: Branch): GraphNode {
  if (!task) return { id, label, parentId, isGroup, detail: counted(taskIds.length, "task") };
  const kind = kindOf(task);
  const rule = task.triggerRule !== "all_success" && !task.isTeardown && task.triggerRule;
  const detail = [kind, task.operator, rule].filter(Boolean).join(" · ");
  return {
    id,
    label,
    parentId,
    detail,
    icon: kind && ICONS[kind],
    shape: task.isMapped ? "stack" : "box",
  };
}

function withState(node: GraphNode, { taskIds }: Branch, column: Column | undefined): GraphNode {
  const summary = summarize(column, taskIds);
  if (!summary) return node;
  const isMany = summary.total > 1 || summary.iteration > 0;
  return { ...node, state: summary.state, status: isMany ? inWords(summary) : undefined };
}

interface Props {
  dag: Dag;
  /** Whose states it shows. */
  run: Run | undefined;
  selectedId?: string;
  /** Without it, each task links to its page. */
  onSelect?(taskId: string): void;
  /** Puts something around the drawing, under the toolbar. */
  wrap?(drawing: ReactNode): ReactNode;
  children?: ReactNode;
}

/** A run that has ended, or is pinned to a commit, is drawn as its DAG was then. */
function useDagOf(dag: Dag, run: Run | undefined) {
  const version = run?.dagVersion;
  const enabled = Boolean(version && version !== dag.version && (run.endedAt || run.commit));
  const request = { dagId: dag.dagId, version, includeInactive: true };
  const { data, isPending } = useRpc(DagService.method.getDag, request, { enabled, live: {} });
  // An imported run's version describes no tasks.
  const earlier = enabled && data?.dag?.tasks.length ? data.dag : undefined;
  return { dag: earlier ?? dag, isEarlier: Boolean(earlier), isOnItsWay: enabled && isPending };
}

export function TaskGraph({ run, selectedId, onSelect, wrap, children, ...given }: Props) {
  const { dag, isEarlier, isOnItsWay } = useDagOf(given.dag, run);
  const [dagId, runId] = [dag.dagId, run?.runId];
  const branches = useMemo(() => branchesOf(dag), [dag]);
  const edges = useMemo(() => edgesOf(dag), [dag]);
  const plain = useMemo(
    () =>
      branches.map((branch): GraphNode => {
        const href = runId && branch.task && taskAddress({ dagId, runId, taskId: branch.id });
        return { ...nodeOf(branch), href: href || undefined };
      }),
    [branches, dagId, runId],
  );
  const {
    columns: [column],
    isPending,
    error,
  } = useColumns(dagId, runId ? [runId] : []);
  const nodes = useMemo(
    () => plain.map((node, place) => withState(node, branches[place] as Branch, column)),
    [plain, branches, column],
  );
  const folding = useFolding(dag);
  const preferred = directionNamed(dag.orientation) ?? "LR";
  const [chosen, setDirection] = useQueryState("direction", preferred);
  const direction: Direction = directionNamed(chosen) ?? preferred;
  if (!nodes.length) {
    return (
      <EmptyState title="This DAG has no tasks">
        Add one in {dag.file}, and it appears here.
      </EmptyState>
    );
  }
  return (
    <>
      <ErrorNotice error={error} />
      <Graph
        label="Tasks and their dependencies"
        findLabel="Find a task"
        nodes={nodes}
        edges={edges}
        direction={direction}
        folding={folding}
        selectedId={selectedId}
        onSelect={onSelect}
        wrap={wrap}
        isLoading={isPending || isOnItsWay}
        end={
          <>
            {isEarlier && (
              <Badge title="The DAG has been edited since this run.">Earlier version</Badge>
            )}
            <FoldAll dag={dag} />
            <Select
              aria-label="Direction"
              className="hide-on-phone"
              value={direction}
              onChange={setDirection}
              options={DIRECTION_OPTIONS}
            />
          </>
        }
      >
        {children}
      </Graph>
    </>
  );
}
