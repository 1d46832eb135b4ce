import { useMemo } from "react";
import { setQuery, useQueryString } from "@/data/location";
import type { Dag } from "@/gen/tradewind/v1/resources_pb";
import type { Folding } from "@/graph/Graph";

// The groups of a DAG with no more tasks than this start open.
const FEW_TASKS = 40;

/** Which groups are open. The address holds how they all are (`groups`), and the `except`ions. */
export function useFolding(dag: Dag): Folding & { setAll(isOpen: boolean): void } {
  const query = useQueryString();
  const all = query.get("groups") ?? (dag.tasks.length <= FEW_TASKS ? "open" : "folded");
  const listed = query.getAll("except").join("\n");
  return useMemo(() => {
    const areOpen = all === "open";
    const exceptions = new Set(listed.split("\n"));
    const ids = dag.groups.map(({ groupId }) => groupId);
    return {
      openIds: new Set(ids.filter((id) => areOpen !== exceptions.has(id))),
      setOpen(changed, isOpen) {
        const isException = (id: string) =>
          changed.includes(id) ? isOpen !== areOpen : exceptions.has(id);
        setQuery({ except: ids.filter(isException) });
      },
      setAll: (isOpen) => setQuery({ groups: isOpen ? "open" : "folded", except: undefined }),
    };
  }, [dag.groups, all, listed]);
}
