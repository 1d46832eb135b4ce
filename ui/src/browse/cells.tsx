import type { ReactNode } from "react";
import { Link } from "wouter";
import { StateBadge, StateIcon } from "@/kit/State";
import type { StateName } from "@/kit/states";
import type { Column } from "@/kit/Table";
import styles from "./browse.module.css";

/** Where room is short, only the state's mark. */
export function stateColumn<Row>(
  isNarrow: boolean,
  width: string,
  stateOf: (row: Row) => StateName,
): Column<Row> {
  return {
    header: "State",
    hideHeader: isNarrow,
    width: isNarrow ? "1rem" : width,
    cell: (row) =>
      isNarrow ? <StateIcon state={stateOf(row)} /> : <StateBadge plain state={stateOf(row)} />,
  };
}

/** A link, and under it what a narrow table has no column for. A quiet one is not the row's own. */
export function TwoLines(props: {
  href: string;
  under?: ReactNode;
  quiet?: boolean;
  children: string;
}) {
  return (
    <span className={styles.twoLines} data-quiet={props.quiet}>
      <Link href={props.href} title={props.children} className="truncate">
        {props.children}
      </Link>
      {props.under && <span className="truncate muted small">{props.under}</span>}
    </span>
  );
}
