import type { ReactNode } from "react";
import { Link } from "wouter";
import styles from "./task.module.css";

/** Like `Page`, for the side of the grid. Its title leads to the whole page. */
export function Panel(props: {
  title: string;
  href: string;
  badges?: ReactNode;
  subtitle?: ReactNode;
  actions?: ReactNode;
  tabs?: ReactNode;
  children: ReactNode;
}) {
  return (
    <div className={styles.panel}>
      <div className={styles.heading}>
        <div className={styles.title}>
          <h2>
            <Link href={props.href}>{props.title}</Link>
          </h2>
          {props.badges}
        </div>
        <div className="muted small">{props.subtitle}</div>
        <div className={styles.buttons}>{props.actions}</div>
        {props.tabs}
      </div>
      <div className={styles.body}>{props.children}</div>
    </div>
  );
}
