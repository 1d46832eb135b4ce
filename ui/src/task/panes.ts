import { type Query, withQuery } from "@/data/addresses";
import { useQueryString } from "@/data/location";
import type { Tab } from "@/kit/Page";

/** This address with some keys changed. A panel shares its query string with the grid. */
export function hereWith(query: Query): string {
  return location.pathname + withQuery(location.search, query);
}

/** Tabs that are kept in the query string. The first is the default, and false ones are left out. */
export function usePanes<const Id extends string>(
  panes: readonly ({ id: Id; label: string; count?: number } | false)[],
): { tabs: Tab[]; current: Id | "" } {
  const offered = panes.filter((pane) => pane !== false);
  const wanted = useQueryString().get("pane");
  return {
    tabs: offered.map((pane, index) => ({
      ...pane,
      href: hereWith({ pane: index > 0 && pane.id }),
    })),
    current: (offered.find((pane) => pane.id === wanted) ?? offered[0])?.id ?? "",
  };
}
