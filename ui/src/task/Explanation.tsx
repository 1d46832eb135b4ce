import { useZone } from "@/data/preferences";
import { withTimesIn } from "@/data/time";

/** The scheduler's words, with their times in the chosen zone. */
export function Explanation({ children }: { children: string }) {
  return withTimesIn(children, useZone());
}
