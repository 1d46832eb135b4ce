/** What a view shows in place of its data, or beside it. */

import { Code } from "@connectrpc/connect";
import clsx from "clsx";
import {
  CircleAlert,
  CircleCheck,
  Inbox,
  Info,
  Lock,
  type LucideIcon,
  SearchX,
  TriangleAlert,
} from "lucide-react";
import type { ReactNode } from "react";
import { hasCode, messageOf } from "@/data/client";
import { Button, LinkButton } from "./Button";
import styles from "./feedback.module.css";

interface EmptyProps {
  icon?: LucideIcon;
  title: string;
  /** What to do about it. */
  children?: ReactNode;
  action?: ReactNode;
}

export function EmptyState({ icon: Icon = Inbox, title, children, action }: EmptyProps) {
  return (
    <div className={styles.empty}>
      <span className={styles.emblem}>
        <Icon size={20} />
      </span>
      <strong>{title}</strong>
      {children && <p className="muted">{children}</p>}
      {action && <div className={styles.action}>{action}</div>}
    </div>
  );
}

export function ErrorState({ error, retry }: { error: unknown; retry?(): void }) {
  const message = messageOf(error);
  if (hasCode(error, Code.NotFound)) {
    return (
      <EmptyState
        icon={SearchX}
        title="Not found"
        action={<LinkButton href="/">Go home</LinkButton>}
      >
        {message} It may have been deleted, or belong to a team that you cannot see.
      </EmptyState>
    );
  }
  if (hasCode(error, Code.PermissionDenied)) {
    return (
      <EmptyState icon={Lock} title="You may not see this">
        {message} Ask an administrator for access.
      </EmptyState>
    );
  }
  return (
    <div role="alert" className={styles.whole}>
      <EmptyState
        icon={TriangleAlert}
        title="This could not be loaded"
        action={retry && <Button onClick={() => retry()}>Try again</Button>}
      >
        {message}
      </EmptyState>
    </div>
  );
}

/** It fades in late, so that a quick answer causes no flicker. */
export function Loading({ label = "Loading" }: { label?: string }) {
  return (
    <div role="status" aria-label={label} aria-busy className={styles.loading}>
      <span />
      <span />
      <span />
    </div>
  );
}

/** Its children once a query has data, and until then the loading or the error state. */
export function Loaded<Data>(props: {
  query: { data: Data | undefined; error: unknown; refetch(): unknown };
  children(data: Data): ReactNode;
}) {
  const { data, error, refetch } = props.query;
  const isGone = hasCode(error, Code.NotFound) || hasCode(error, Code.PermissionDenied);
  if (data !== undefined && !isGone) return props.children(data);
  return error ? <ErrorState error={error} retry={refetch} /> : <Loading />;
}

export type Tone = "info" | "success" | "warning" | "danger";
const ICONS = { info: Info, success: CircleCheck, warning: TriangleAlert, danger: CircleAlert };

export function Notice(props: {
  tone?: Tone;
  title?: ReactNode;
  action?: ReactNode;
  children?: ReactNode;
}) {
  const { tone = "info", title, action, children } = props;
  const Icon = ICONS[tone];
  return (
    <div className={clsx(styles.notice, styles[tone])}>
      <Icon size={16} />
      <div className={styles.words}>
        {title && <strong>{title}</strong>}
        {children && <div>{children}</div>}
      </div>
      {action}
    </div>
  );
}

/** Why a form was refused; nothing if it was not. */
export function ErrorNotice({ error }: { error: unknown }) {
  return error ? (
    <div role="alert">
      <Notice tone="danger">{messageOf(error)}</Notice>
    </div>
  ) : null;
}

/** A short word on a tint, such as a tag. */
export function Badge({
  tone,
  title,
  children,
}: {
  tone?: Tone;
  title?: string;
  children: ReactNode;
}) {
  return (
    <span title={title} className={clsx(styles.badge, tone && styles[tone])}>
      {children}
    </span>
  );
}
