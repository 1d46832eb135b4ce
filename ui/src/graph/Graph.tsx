import { ArrowUpRight, X } from "lucide-react";
import { type ReactNode, useEffect, useMemo, useState } from "react";
import { setQuery, useQueryChoice, useQueryState } from "@/data/location";
import { Button, IconButton, LinkButton } from "@/kit/Button";
import { Loading } from "@/kit/feedback";
import { Toolbar } from "@/kit/Page";
import { Finder } from "./Finder";
import styles from "./Graph.module.css";
import type { Direction } from "./layout/layout";
import type { GraphNode } from "./nodes";
import { Stage } from "./Stage";
import { useDrawing } from "./useDrawing";
import { type Focus, type GraphEdge, groupsAround, SIDES, visiblePart } from "./visible";

export type { Direction, GraphEdge, GraphNode };

export interface Folding {
  openIds: ReadonlySet<string>;
  setOpen(ids: readonly string[], isOpen: boolean): void;
}

interface Props {
  label: string;
  nodes: readonly GraphNode[];
  /** Between nodes that are not groups. Cycles are allowed. */
  edges: readonly GraphEdge[];
  direction?: Direction;
  selectedId?: string;
  /** Without it, a node that has an `href` is a link. */
  onSelect?(id: string): void;
  /** Needed if there are groups. */
  folding?: Folding;
  findLabel?: string;
  /** The states are on their way. The first view waits for them, to begin at a failure. */
  isLoading?: boolean;
  /** Controls for the start and the end of the toolbar. */
  children?: ReactNode;
  end?: ReactNode;
  /** Puts something around the drawing, under the toolbar. */
  wrap?(drawing: ReactNode): ReactNode;
}

const NONE: ReadonlySet<string> = new Set();
const SIDE_LABELS = { upstream: "Upstream", downstream: "Downstream", both: "Both" };

/** It fills its parent, and keeps its focus in the query keys `root` and `side`. */
export function Graph(props: Props) {
  const { label, nodes, edges, direction = "LR", onSelect, folding, findLabel = "Find" } = props;
  const { wrap = (drawing) => drawing } = props;
  const [rootId] = useQueryState("root");
  const [side] = useQueryChoice("side", SIDES);
  const [found, setFound] = useState<{ id: string }>();
  const openIds = folding?.openIds ?? NONE;
  const byId = useMemo(() => new Map(nodes.map((node) => [node.id, node])), [nodes]);
  const part = useMemo(
    () => visiblePart(nodes, edges, openIds, rootId ? { id: rootId, side } : undefined),
    [nodes, edges, openIds, rootId, side],
  );
  const { drawing, isBusy } = useDrawing(part, direction);
  const [hasLoaded, setHasLoaded] = useState(false);
  if (!hasLoaded && !props.isLoading) setHasLoaded(true);
  const selectedId = found?.id ?? props.selectedId;

  // biome-ignore lint/correctness/useExhaustiveDependencies: later, its group may be folded again.
  useEffect(() => folding?.setOpen(groupsAround(nodes, props.selectedId ?? ""), true), []);

  function find(id: string | undefined) {
    setFound(id === undefined ? undefined : { id });
    if (id === undefined || part.nodes.some((node) => node.id === id)) return;
    folding?.setOpen(groupsAround(nodes, id), true);
    setQuery({ root: undefined, side: undefined });
  }
  function choose({ id, isGroup }: GraphNode) {
    setFound(isGroup || onSelect ? undefined : { id });
    if (isGroup) folding?.setOpen([id], !openIds.has(id));
    else onSelect?.(id);
  }

  const subject = byId.get(selectedId ?? "") ?? byId.get(rootId);
  return (
    <div className={styles.graph}>
      <Toolbar end={props.end}>
        {props.children}
        <Finder label={findLabel} nodes={nodes} onFind={find} />
      </Toolbar>
      {wrap(
        <div className={styles.frame} aria-busy={isBusy || props.isLoading}>
          {drawing && hasLoaded ? (
            <Stage
              label={label}
              drawing={drawing}
              nodes={byId}
              selectedId={selectedId}
              wanted={drawing.boxes.has(found?.id ?? "") && !isBusy ? found : undefined}
              hasLinks={!onSelect}
              onChoose={choose}
            />
          ) : (
            <Loading label="Laying out" />
          )}
          {subject && (
            <FocusBar node={subject} focus={byId.has(rootId) ? { id: rootId, side } : undefined} />
          )}
        </div>,
      )}
    </div>
  );
}

function FocusBar({ node, focus }: { node: GraphNode; focus: Focus | undefined }) {
  const unfocused = { root: undefined, side: undefined };
  return (
    <fieldset aria-label={`Focus on ${node.label}`} className={styles.focusBar}>
      <strong className="truncate hide-on-phone">{node.label}</strong>
      {SIDES.map((side) => {
        const isOn = focus?.id === node.id && focus.side === side;
        return (
          <Button
            key={side}
            size="small"
            variant="ghost"
            aria-pressed={isOn}
            onClick={() => setQuery(isOn ? unfocused : { root: node.id, side })}
          >
            {SIDE_LABELS[side]}
          </Button>
        );
      })}
      {node.href && (
        <LinkButton size="small" variant="ghost" icon={ArrowUpRight} href={node.href}>
          Open
        </LinkButton>
      )}
      {focus && (
        <IconButton
          size="small"
          icon={X}
          label="Show the whole graph"
          onClick={() => setQuery(unfocused)}
        />
      )}
    </fieldset>
  );
}
