// biome-ignore-all lint/suspicious/noArrayIndexKey: the parts of a line are known by their place.
import Anser from "anser";
import clsx from "clsx";
import type { ReactNode } from "react";
import styles from "./log.module.css";

const ESCAPE = "\u001b";
const PREFIX = /^(\[\d{4}-[^\]]{5,32}\])( (?:DEBUG|INFO|WARNING|ERROR|CRITICAL)\b)?/;
const LINK = /(https?:\/\/[^\s"'<>]*[^\s"'<>.,;:)\]}])/;
// The theme's colours stand in for the terminal's, so that each can be read in light and in dark.
const COLOURS = ["red", "green", "yellow", "blue", "magenta", "cyan"];

/** A line with its colours, its links and what is being searched for. All of it stays text. */
export function LogText(props: { text: string; find?: string; links?: boolean }) {
  const { text, find = "", links = true } = props;
  const decorate = (part: string) => (links ? linked(part, find) : marked(part, find));
  const [prefix = "", time, level] = PREFIX.exec(text) ?? [];
  const rest = text.slice(prefix.length);
  return (
    <>
      {time && <span className={styles.time}>{marked(time, find)}</span>}
      {level && <span className={styles.level}>{marked(level, find)}</span>}
      {rest.includes(ESCAPE)
        ? Anser.ansiToJson(rest, { use_classes: true, remove_empty: true, hyperlinks: true }).map(
            (part, index) => (
              <span key={index} className={classOf(part)}>
                {decorate(part.content)}
              </span>
            ),
          )
        : decorate(rest)}
    </>
  );
}

function classOf({ fg, decorations }: Anser.AnserJsonEntry): string {
  const colour = COLOURS.find((name) => fg?.endsWith(name));
  return clsx(
    colour && styles[colour],
    decorations.map((name) => styles[name]),
  );
}

function linked(text: string, find: string): ReactNode {
  if (!text.includes("://")) return marked(text, find);
  return text.split(LINK).map((part, index) =>
    index % 2 ? (
      <a key={index} href={part} target="_blank" rel="noopener noreferrer" tabIndex={-1}>
        {marked(part, find)}
      </a>
    ) : (
      <span key={index}>{marked(part, find)}</span>
    ),
  );
}

function marked(text: string, find: string): ReactNode {
  if (!find) return text;
  const pattern = new RegExp(`(${find.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text
    .split(pattern)
    .map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part));
}
