import { Network, SearchX } from "lucide-react";
import { useEffect, useMemo } from "react";
import { Link } from "wouter";
import { withQuery } from "@/data/addresses";
import { useCaller, useCan } from "@/data/caller";
import { setQuery, useQueryState, useQueryString } from "@/data/location";
import { useRpc } from "@/data/rpc";
import { formatNumber } from "@/data/text";
import {
  type DependencyNode,
  DependencyService,
  type GetDependencyGraphResponse,
} from "@/gen/tradewind/v1/dependency_service_pb";
import { Graph } from "@/graph/Graph";
import { prepareLayout } from "@/graph/useDrawing";
import { EmptyState, Loaded, Notice } from "@/kit/feedback";
import { SearchInput } from "@/kit/fields";
import { Page } from "@/kit/Page";
import { Table } from "@/kit/Table";
import { TeamFilter } from "@/kit/TeamFilter";
import styles from "./assets.module.css";
import { graphEdges, graphNode, idOf, lookOf } from "./drawing";
import { lineageOf, type Neighbours, neighboursOf } from "./lineage";

// More than this cannot be read at once, so a larger graph is shown one lineage at a time.
const MOST_DRAWN = 150;
const MOST_OF_A_LINEAGE = 50;

export default function DependenciesPage() {
  useEffect(prepareLayout, []);
  const [team] = useQueryState("team");
  const query = useRpc(
    DependencyService.method.getDependencyGraph,
    { team },
    { live: { stale: (changes) => changes.dagIds.size > 0 } },
  );
  return (
    <Page fill title="Dependencies" actions={<TeamFilter />}>
      <Loaded query={query}>
        {(graph) =>
          graph.nodes.length > 0 ? (
            <Dependencies graph={graph} />
          ) : (
            <EmptyState icon={Network} title="No DAG depends on another">
              DAGs are linked here by assets, TriggerDagRunOperator, ExternalTaskSensor and
              ExternalTaskMarker.
            </EmptyState>
          )
        }
      </Loaded>
    </Page>
  );
}

function Dependencies({ graph }: { graph: GetDependencyGraphResponse }) {
  const can = useCan();
  const hasTeams = useCaller().teams.length > 1;
  const [focus] = useQueryState("focus");
  const ids = useMemo(() => graph.nodes.map(idOf), [graph]);
  const neighbours = useMemo(() => neighboursOf(graph.nodes.length, graph.edges), [graph]);
  const isLarge = ids.length > MOST_DRAWN;
  const focused = ids.indexOf(focus);
  const centre = isLarge ? Math.max(0, focused) : -1;

  const drawn = useMemo(() => {
    const related = centre < 0 ? [...ids.keys()] : lineageOf(centre, neighbours);
    const shown = centre < 0 ? related : related.slice(0, MOST_OF_A_LINEAGE);
    const viewer = { hasTeams, seesAssetsOf: (team: string) => can("assets.read", team) };
    return {
      nodes: shown.map((each) => graphNode(graph.nodes[each] as DependencyNode, viewer)),
      edges: graphEdges(graph.edges, new Map(shown.map((each) => [each, ids[each] ?? ""]))),
      related: related.length,
    };
  }, [graph, ids, neighbours, centre, hasTeams, can]);

  const selectedId = ids[isLarge ? centre : focused];
  return (
    <div className={styles.dependencies}>
      {isLarge && <Index nodes={graph.nodes} neighbours={neighbours} selected={centre} />}
      <div className="stack grow">
        {focus && focused < 0 && (
          <Notice>{focus.slice(focus.indexOf(":") + 1)} has no dependencies here.</Notice>
        )}
        <Graph
          key={isLarge ? selectedId : ""}
          label="Dependencies across DAGs"
          findLabel={isLarge ? "Find in this lineage" : "Find a DAG or an asset"}
          nodes={drawn.nodes}
          edges={drawn.edges}
          selectedId={selectedId}
          onSelect={(id) => setQuery({ focus: id, ...(isLarge && UNFOCUSED) }, { push: isLarge })}
          end={
            drawn.related > drawn.nodes.length && (
              <span className="muted small">
                The nearest {drawn.nodes.length} of {formatNumber(drawn.related)}. Choose one to go
                on from there.
              </span>
            )
          }
        />
      </div>
    </div>
  );
}

// The graph's own narrowing, which belongs to the lineage that is being left.
const UNFOCUSED = { root: undefined, side: undefined };

/** Every node, of which one is chosen to be drawn with its lineage. */
function Index(props: { nodes: DependencyNode[]; neighbours: Neighbours; selected: number }) {
  const { nodes, neighbours, selected } = props;
  const search = `${useQueryString()}`;
  const [typed, setTyped] = useQueryState("q");
  const byName = useMemo(
    () =>
      [...nodes.entries()].sort(([, a], [, b]) => (a.name < b.name ? -1 : Number(a.name > b.name))),
    [nodes],
  );
  const rows = useMemo(() => {
    const text = typed.trim().toLowerCase();
    return byName.filter(([, node]) => node.name.toLowerCase().includes(text));
  }, [byName, typed]);
  const hrefOf = ([, node]: [number, DependencyNode]) =>
    `/dependencies${withQuery(search, { focus: idOf(node), ...UNFOCUSED })}`;
  const countOf = (side: keyof Neighbours, header: string) => ({
    header,
    width: "2rem",
    align: "end" as const,
    cell: ([position]: [number, DependencyNode]) => `${neighbours[side][position]?.length}`,
  });
  return (
    <div className={styles.index}>
      <div className="row">
        <SearchInput label="Search DAGs and assets" value={typed} onChange={setTyped} />
      </div>
      <Table
        label="DAGs and assets"
        rows={rows}
        rowKey={([position]) => `${position}`}
        rowHref={hrefOf}
        rowHeight={32}
        empty={<EmptyState icon={SearchX} title="Nothing matches" />}
        columns={[
          {
            header: "Name",
            cell(row) {
              const [position, node] = row;
              const { word, icon: Icon } = lookOf(node);
              return (
                <>
                  <Icon size={14} role="img" aria-label={word} className="muted" />
                  <Link href={hrefOf(row)} title={node.name} aria-current={position === selected}>
                    {node.name}
                  </Link>
                </>
              );
            },
          },
          countOf("upstream", "In"),
          countOf("downstream", "Out"),
        ]}
      />
    </div>
  );
}
