import clsx from "clsx";
import { ChevronDown, ChevronRight } from "lucide-react";
import type { CSSProperties } from "react";
import { Link } from "wouter";
import { StateIcon } from "@/kit/State";
import { stateColor } from "@/kit/states";
import styles from "./Graph.module.css";
import type { Box } from "./layout/layout";
import type { GraphNode } from "./nodes";

interface Props {
  node: GraphNode;
  box: Box & { isOpen: boolean };
  isSelected: boolean;
  /** A click follows `href` instead of choosing the node. */
  isLink: boolean;
  onChoose(node: GraphNode): void;
}

export function NodeBox({ node, box, isSelected, isLink, onChoose }: Props) {
  const { id, label, detail, status, icon, state, href, shape = "box", isGroup } = node;
  const { x: left, y: top, width, height, isOpen } = box;
  const Chevron = isOpen ? ChevronDown : ChevronRight;
  const content = (
    <>
      {isGroup ? <Chevron size={15} /> : icon}
      <span className={styles.words}>
        <span className="truncate">{label}</span>
        {detail && !isOpen && <small className="truncate">{status ?? detail}</small>}
      </span>
      {state && <StateIcon state={state} />}
    </>
  );
  const shared = { title: [label, detail, status].filter(Boolean).join("\n"), "data-node": id };
  return (
    <div
      className={clsx(styles.node, isOpen ? styles.open : styles[shape], isGroup && styles.group)}
      data-selected={isSelected || undefined}
      data-tint={state}
      style={{ left, top, width, height, "--state": state && stateColor(state) } as CSSProperties}
    >
      {isLink && href ? (
        <Link href={href} draggable={false} {...shared}>
          {content}
        </Link>
      ) : (
        <button
          type="button"
          aria-expanded={isGroup ? isOpen : undefined}
          aria-current={isSelected || undefined}
          onClick={() => onChoose(node)}
          {...shared}
        >
          {content}
        </button>
      )}
    </div>
  );
}
