import type { Changes } from "@/data/changes";
import { formatNumber } from "@/data/text";
import styles from "./admin.module.css";

/** For a list whose usage changes whenever a task does. */
export const FOLLOWS_TASKS = { stale: (changes: Changes) => changes.instances.size > 0 };

/** How much of a limit is in use. A negative limit is none. */
export function Meter({ used, limit }: { used: number; limit: number }) {
  const isFull = limit >= 0 && used >= limit;
  const share = limit > 0 ? Math.min(1, used / limit) : Number(isFull && used > 0);
  return (
    <>
      <span className={styles.meter} data-full={isFull}>
        <span style={{ width: `${100 * share}%` }} />
      </span>
      <span className="numeric">
        {formatNumber(used)} of {limit < 0 ? "any" : formatNumber(limit)}
      </span>
    </>
  );
}
