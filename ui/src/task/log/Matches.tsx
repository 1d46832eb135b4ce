import { ChevronDown, ChevronUp, RefreshCw } from "lucide-react";
import { counted, formatNumber } from "@/data/text";
import { Button, IconButton } from "@/kit/Button";
import { ErrorNotice } from "@/kit/feedback";
import { LogText } from "./LogText";
import styles from "./log.module.css";
import type { LogSearch } from "./useLogSearch";

interface Props {
  search: LogSearch;
  find: string;
  /** The index of the match that is shown; -1 if none is. */
  current: number;
  onChoose(index: number): void;
}

/** The lines that a search found, anywhere in the log. Choosing one shows it in its place. */
export function Matches({ search, find, current, onChoose }: Props) {
  const { matches, hasMore, isSearching } = search;
  if (search.error) return <ErrorNotice error={search.error} />;
  const found = hasMore
    ? `${formatNumber(matches.length)}+ lines`
    : counted(matches.length, "line");
  const none = isSearching ? "Searching…" : "No line matches";
  return (
    <section aria-label="Matches" aria-busy={isSearching} className={styles.matches}>
      <div className={styles.tally}>
        <span role="status" className="grow">
          {matches.length === 0 ? none : current < 0 ? found : `${current + 1} of ${found}`}
        </span>
        {hasMore && !isSearching && (
          <Button size="small" variant="ghost" onClick={search.more}>
            Find more
          </Button>
        )}
        <IconButton size="small" icon={RefreshCw} label="Search again" onClick={search.again} />
        <IconButton
          size="small"
          icon={ChevronUp}
          label="Previous match"
          onClick={() => onChoose(Math.max(current, 0) - 1)}
        />
        <IconButton
          size="small"
          icon={ChevronDown}
          label="Next match"
          onClick={() => onChoose(current + 1)}
        />
      </div>
      {matches.length > 0 && (
        <ul tabIndex={0} aria-label="Matching lines">
          {matches.map(({ offset, excerpt }, index) => (
            <li key={offset}>
              <button
                type="button"
                tabIndex={-1}
                aria-current={index === current || undefined}
                ref={index === current ? reveal : undefined}
                onClick={() => onChoose(index)}
              >
                <LogText text={excerpt} find={find} links={false} />
              </button>
            </li>
          ))}
        </ul>
      )}
    </section>
  );
}

function reveal(match: HTMLElement | null) {
  match?.scrollIntoView({ block: "nearest" });
}
