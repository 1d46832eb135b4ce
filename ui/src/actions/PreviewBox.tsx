import type { ReactNode } from "react";
import { ErrorNotice, Loading } from "@/kit/feedback";
import styles from "./actions.module.css";
import type { Preview } from "./usePreview";

/** A sentence about what an action would do, over a list of `li`. */
export function PreviewBox(props: {
  preview: Preview<unknown>;
  summary: ReactNode;
  label?: string;
  children?: ReactNode;
}) {
  const { data, error, isCurrent } = props.preview;
  if (error) return <ErrorNotice error={error} />;
  return (
    <section
      aria-label={props.label ?? "Preview"}
      aria-busy={!isCurrent}
      className={styles.preview}
    >
      {data === undefined ? (
        <Loading />
      ) : (
        <>
          <p role="status">{props.summary}</p>
          <ul tabIndex={0} aria-label="List">
            {props.children}
          </ul>
        </>
      )}
    </section>
  );
}
