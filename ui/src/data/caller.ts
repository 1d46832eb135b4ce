import { createContext, useCallback, useContext } from "react";
import type { GetCallerResponse } from "@/gen/tradewind/v1/user_service_pb";

export type Permission =
  | `dags.${"read" | "edit" | "delete" | "import"}`
  | `runs.${"read" | "create" | "edit" | "delete"}`
  | `${"source" | "logs" | "audit" | "executors"}.read`
  | `${"xcoms" | "assets" | "pools" | "variables" | "access"}.${"read" | "edit"}`
  | `connections.${"read" | "edit" | "test"}`
  | `bundles.${"read" | "edit" | "refresh"}`
  | `queries.${"run" | "write"}`
  | `secrets.${"reveal" | "share"}`
  | `${"backfills" | "users" | "roles" | "teams"}.edit`;

/** As the team: asks whether a permission holds in all teams. */
export const EVERYWHERE = "*";

export const CallerContext = createContext<GetCallerResponse | undefined>(undefined);

/** Who is signed in. No page is shown until that is known. */
export function useCaller(): GetCallerResponse {
  const caller = useContext(CallerContext);
  if (!caller) throw new Error("useCaller is for pages inside the app.");
  return caller;
}

/** With neither a team nor a DAG: whether it holds anywhere. The server decides in the end. */
export type Can = (permission: Permission, team?: string, dagId?: string) => boolean;

export function useCan(): Can {
  const { permissions } = useCaller();
  return useCallback(
    (permission, team, dagId) => {
      const held = permissions.find((each) => each.permission === permission);
      if (!held) return false;
      if (held.everywhere || (team === undefined && dagId === undefined)) return true;
      return held.teams.includes(team ?? "") || held.dagIds.includes(dagId ?? "");
    },
    [permissions],
  );
}
