import { useCaller } from "@/data/caller";
import { useQueryState } from "@/data/location";
import { Select } from "./fields";

/** The teams in which the caller may do something. */
export function useTeamNames(): string[] {
  return useCaller().teams;
}

/** Sets `team` in the query string. Someone who sees only one team is not offered it. */
export function TeamFilter() {
  const [team, setTeam] = useQueryState("team");
  const names = useTeamNames();
  if (names.length < 2 && !team) return null;
  const options = [{ value: "", label: "All teams" }, ...new Set([...names, team].filter(Boolean))];
  return <Select aria-label="Team" value={team} onChange={setTeam} options={options} />;
}
