import clsx from "clsx";
import { ChevronRight } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { Link } from "wouter";
import styles from "./Page.module.css";

interface PageProps {
  /** The heading, and the title of the browser's tab. */
  title: string;
  /** The pages above this one. */
  crumbs?: readonly { label: string; href: string }[];
  /** Beside the heading, such as a state. */
  badges?: ReactNode;
  /** Under the heading. */
  subtitle?: ReactNode;
  actions?: ReactNode;
  /** A `Tabs`. */
  tabs?: ReactNode;
  /** The content gets the height that is left and scrolls by itself, as a table or a graph does. */
  fill?: boolean;
  children?: ReactNode;
}

/** The frame of every page. Its children are laid out in a column. */
export function Page({
  title,
  crumbs = [],
  badges,
  subtitle,
  actions,
  tabs,
  fill,
  children,
}: PageProps) {
  const fullTitle = [title, ...crumbs.map((crumb) => crumb.label).reverse(), "Tradewind"].join(
    " · ",
  );
  useEffect(() => {
    document.title = fullTitle;
  }, [fullTitle]);
  return (
    <div className={styles.page}>
      <header className={styles.header}>
        {crumbs.length > 0 && (
          <nav aria-label="Breadcrumbs" className={styles.crumbs}>
            {crumbs.map(({ label, href }) => (
              <span key={href}>
                <Link href={href} className="truncate">
                  {label}
                </Link>
                <ChevronRight size={13} />
              </span>
            ))}
          </nav>
        )}
        <div className={styles.top}>
          <div className={styles.name}>
            <h1>{title}</h1>
            {badges}
          </div>
          {actions && <div className="row wrap">{actions}</div>}
        </div>
        {subtitle && <div className={styles.subtitle}>{subtitle}</div>}
        {tabs}
      </header>
      <div className={clsx(styles.content, fill && styles.fill)}>{children}</div>
    </div>
  );
}

export interface Tab {
  id: string;
  label: string;
  href: string;
  count?: number;
}

/** Each tab is a link, since every view has its own address. */
export function Tabs({
  tabs,
  current,
  label = "Views",
}: {
  tabs: readonly Tab[];
  current: string;
  label?: string;
}) {
  return (
    <nav aria-label={label} className={styles.tabs}>
      {tabs.map(({ id, label, href, count }) => (
        <Link
          key={id}
          href={href}
          aria-current={id === current ? "page" : undefined}
          ref={id === current ? reveal : undefined}
        >
          {label}
          {count !== undefined && (
            <span className={styles.count}>{count.toLocaleString("en")}</span>
          )}
        </Link>
      ))}
    </nav>
  );
}

function reveal(tab: HTMLElement | null) {
  tab?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** A row of filters and buttons, which wraps. */
export function Toolbar({ children, end }: { children?: ReactNode; end?: ReactNode }) {
  return (
    <div className={styles.toolbar}>
      {children}
      {end && <div className={styles.end}>{end}</div>}
    </div>
  );
}

interface CardProps {
  title?: ReactNode;
  actions?: ReactNode;
  /** No padding, for a list or a drawing. */
  flush?: boolean;
  className?: string;
  children: ReactNode;
}

export function Card({ title, actions, flush, className, children }: CardProps) {
  return (
    <section className={clsx(styles.card, className)}>
      {title && (
        <div className={styles.cardHeading}>
          <h2 className="row grow">{title}</h2>
          {actions}
        </div>
      )}
      <div className={clsx(styles.cardBody, !flush && styles.padded)}>{children}</div>
    </section>
  );
}

/** Labelled values: `Fact`s side by side or, with `list`, one to a line. */
export function Facts({ list, children }: { list?: boolean; children: ReactNode }) {
  return <dl className={list ? styles.factList : styles.facts}>{children}</dl>;
}

export function Fact({ label, children }: { label: string; children: ReactNode }) {
  return (
    <div className={styles.fact}>
      <dt>{label}</dt>
      <dd>{children}</dd>
    </div>
  );
}
