/** Roles and where they hold, as several pages show them and ask for them. */

import { Link } from "wouter";
import { address } from "@/data/addresses";
import { EVERYWHERE, useCan } from "@/data/caller";
import { usePagedRpc } from "@/data/rpc";
import { type Grant, GrantService } from "@/gen/tradewind/v1/grant_service_pb";
import { RoleService } from "@/gen/tradewind/v1/role_service_pb";
import { Badge } from "@/kit/feedback";
import type { Column } from "@/kit/Table";
import type { Bound } from "./draft";
import { ChoiceField, TextField } from "./Form";
import { useTeams } from "./Section";

const WHOLE = { pageSize: 1000 };

export const useRoles = () =>
  usePagedRpc(RoleService.method.listRoles, WHOLE, (page) => page.roles, { all: true });

export const useGrants = () =>
  usePagedRpc(GrantService.method.listGrants, WHOLE, (page) => page.grants, { all: true });

export function scopeOf({ team, dagId }: Pick<Grant, "team" | "dagId">): string {
  if (dagId) return `on the DAG ${dagId}`;
  return team ? `in ${team}` : "everywhere";
}

/** A column of the roles that each row's subjects hold. */
export function useRolesColumn<Row>(subjectsOf: (row: Row) => string[]): Column<Row> {
  const bySubject = new Map<string, string[]>();
  const grants = useGrants().items;
  for (const grant of grants) {
    const others = bySubject.get(grant.subject) ?? [];
    bySubject.set(grant.subject, [...others, `${grant.role} ${scopeOf(grant)}`]);
  }
  return {
    header: "Roles",
    cell(row) {
      const subjects = subjectsOf(row);
      const held = [...new Set(subjects.flatMap((each) => bySubject.get(each) ?? []))].join(", ");
      const q = subjects.find((each) => bySubject.has(each));
      if (!held) return <span className="muted">None</span>;
      return (
        <Link href={address(["admin", "grants"], { q })} title={held}>
          {held}
        </Link>
      );
    },
  };
}

/** The teams whose access the caller manages and, as an empty value, all of them. */
export function useManagedTeams(all: string) {
  const teams = useTeams("access.edit").map((team) => ({ value: team, label: team }));
  return useCan()("access.edit", EVERYWHERE) ? [...teams, { value: "", label: all }] : teams;
}

export type Holding = Pick<Grant, "role" | "team" | "dagId">;

/** It starts in one team, so that a grant for everything is never made by leaving a field alone. */
export function useNewHolding(): Holding {
  return { role: "", team: useTeams("access.edit")[0] ?? "", dagId: "" };
}

export function HoldingFields({ value, onChange, optional }: Bound<Holding> & { optional?: true }) {
  const bind = (key: keyof Holding): Bound<string> => ({
    value: value[key],
    onChange: (text) => onChange({ ...value, [key]: text }),
  });
  const none = { value: "", label: optional ? "None yet" : "Choose a role" };
  const roles = [none, ...useRoles().items.map((role) => role.name)];
  const teams = useManagedTeams("Every team");
  return (
    <>
      <ChoiceField label="Role" required={!optional} options={roles} {...bind("role")} />
      {value.role && (
        <>
          <ChoiceField half label="In the team" options={teams} {...bind("team")} />
          <TextField half label="Only on the DAG" placeholder="Any" {...bind("dagId")} />
        </>
      )}
    </>
  );
}

export function disabledBadge({ disabled }: { disabled?: boolean }) {
  return disabled && <Badge tone="warning">Disabled</Badge>;
}

/** What belongs to no team is managed only by those who manage all. */
export function useManages(): (team: string) => boolean {
  const can = useCan();
  return (team) => can("access.edit", team || EVERYWHERE);
}
