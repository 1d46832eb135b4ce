// biome-ignore-all lint/suspicious/noArrayIndexKey: lines and tokens are known by their place.
import clsx from "clsx";
import { useMemo } from "react";
import styles from "./Code.module.css";
import { CopyButton } from "./CopyButton";
import "./code.css";
import { highlightLines, type Language, type Token } from "./highlight";

export function Tokens({ tokens }: { tokens: Token[] }) {
  return tokens.map(({ text, className }, index) =>
    className ? (
      <span key={index} className={className}>
        {text}
      </span>
    ) : (
      text
    ),
  );
}

interface Props {
  code: string;
  /** Any other name gives plain text. */
  language?: Language | (string & {});
  lineNumbers?: boolean;
  wrap?: boolean;
  maxHeight?: string;
}

/** Read-only, highlighted text with a button that copies it. */
export function Code({
  code,
  language = "text",
  lineNumbers,
  wrap = !lineNumbers,
  maxHeight,
}: Props) {
  const lines = useMemo(() => highlightLines(code.trimEnd(), language), [code, language]);
  return (
    <div className={styles.code}>
      <pre
        tabIndex={0}
        className={clsx(wrap && styles.wrap, lineNumbers && styles.numbered)}
        style={{ maxHeight }}
      >
        {lines.map((tokens, index) => (
          <span key={index} className={styles.line}>
            <Tokens tokens={tokens} />
            {"\n"}
          </span>
        ))}
      </pre>
      <span className={styles.copy}>
        <CopyButton text={code} />
      </span>
    </div>
  );
}
