import type { ReactNode } from "react";
import { address } from "@/data/addresses";
import { type Permission, useCaller, useCan } from "@/data/caller";
import { useQueryState, useQueryString, useRouteParams } from "@/data/location";
import { Select } from "@/kit/fields";
import { Page, Tabs } from "@/kit/Page";
import { ADMIN_SECTIONS, type SectionId, sectionsFor } from "../pages";

/** `/admin/SECTION/ID`, where the id is that of an item that is open. */
export function usePlace() {
  return useRouteParams<{ section: SectionId; id?: string }>();
}

/** The frame of every admin page. */
export function Section({ actions, children }: { actions?: ReactNode; children: ReactNode }) {
  const { section } = usePlace();
  const team = useQueryString().get("team");
  const tabs = sectionsFor(useCan()).map((id) => ({
    id,
    label: ADMIN_SECTIONS[id].label,
    // There it would be a filter, and hide the events that belong to no team.
    href: address(["admin", id], { team: id === "audit" ? null : team }),
  }));
  const { label, about } = ADMIN_SECTIONS[section];
  return (
    <Page
      fill
      title={label}
      subtitle={about}
      actions={actions}
      tabs={<Tabs label="Admin" tabs={tabs} current={section} />}
    >
      {children}
    </Page>
  );
}

/** The teams in which the caller holds a permission, with `default` first. */
export function useTeams(permission: Permission): string[] {
  const can = useCan();
  const teams = useCaller().teams.filter((team) => can(permission, team));
  return teams.toSorted((a, b) => Number(b === "default") - Number(a === "default"));
}

/** For what one team owns by name: the team in the address, and the control that changes it. */
export function useChosenTeam(permission: Permission) {
  const teams = useTeams(permission);
  const [named, choose] = useQueryState("team");
  // One that the caller may not use is asked for all the same, so that no other stands in for it.
  const team = named || (teams[0] ?? "");
  const options = [...new Set([...teams, team])].map((value) => ({
    value,
    label: `Team: ${value}`,
  }));
  const picker = options.length > 1 && (
    <Select aria-label="Team" value={team} onChange={choose} options={options} />
  );
  return { team, picker };
}
