import { Children, type ReactNode } from "react";
import { Link } from "wouter";
import { formatNumber } from "@/data/text";
import { Badge, type Tone } from "@/kit/feedback";
import { Card } from "@/kit/Page";
import styles from "./Home.module.css";

interface SectionProps {
  title: string;
  count?: number;
  /** There may be more than `count`. */
  atLeast?: boolean;
  tone?: Tone;
  more?: { label: string; href: string };
  empty: ReactNode;
  children: ReactNode;
}

/** A card with a short list of `Item`s. */
export function Section({ title, count, atLeast, tone, more, empty, children }: SectionProps) {
  return (
    <Card
      flush
      title={
        <>
          {title}{" "}
          {Boolean(count) && (
            <Badge tone={tone}>
              {formatNumber(count ?? 0)}
              {atLeast && "+"}
            </Badge>
          )}
        </>
      }
      actions={
        more && (
          <Link href={more.href} className="small">
            {more.label}
          </Link>
        )
      }
    >
      {Children.toArray(children).length > 0 ? (
        <ul className={styles.list}>{children}</ul>
      ) : (
        <div className={styles.quiet}>{empty}</div>
      )}
    </Card>
  );
}

interface ItemProps {
  icon: ReactNode;
  name: string;
  href: string;
  /** After the name. */
  detail?: ReactNode;
  /** At the end of the first line. */
  aside?: ReactNode;
  children?: ReactNode;
}

export function Item({ icon, name, href, detail, aside, children }: ItemProps) {
  return (
    <li className={styles.item}>
      {icon}
      <div className={styles.headline}>
        <Link href={href} className="truncate">
          {name}
        </Link>
        {detail}
      </div>
      <div className={styles.aside}>{aside}</div>
      {children && <div className={styles.more}>{children}</div>}
    </li>
  );
}
