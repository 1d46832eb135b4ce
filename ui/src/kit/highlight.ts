import bash from "highlight.js/lib/languages/bash";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import sql from "highlight.js/lib/languages/sql";
import { createLowlight } from "lowlight";

export type Language = "sql" | "json" | "bash" | "python" | "text";
export type Token = { text: string; className?: string };

const lowlight = createLowlight({ bash, json, python, sql });
// Longer text would hold up the page, so it stays plain.
const MOST_HIGHLIGHTED = 200_000;

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

/** Each line's tokens. Their classes are global, and code.css colours them. */
export function highlightLines(code: string, language: string): Token[][] {
  const lines: Token[][] = [[]];
  function visit(node: Node, className?: string) {
    if (node.type === "element") {
      for (const child of node.children) visit(child, [node.properties.className].flat().join(" "));
    } else if (node.type === "text") {
      node.value.split("\n").forEach((text, index) => {
        if (index > 0) lines.push([]);
        if (text) lines.at(-1)?.push({ text, className });
      });
    }
  }
  const isPlain = code.length > MOST_HIGHLIGHTED || !lowlight.registered(language);
  const nodes: Node[] = isPlain
    ? [{ type: "text", value: code }]
    : lowlight.highlight(language, code).children;
  for (const node of nodes) visit(node);
  return lines;
}
