import { ChevronDown } from "lucide-react";
import { useState } from "react";
import { formatNumber } from "@/data/text";
import { IconButton } from "@/kit/Button";
import { SearchInput } from "@/kit/fields";
import type { GraphNode } from "./nodes";

interface Props {
  label: string;
  nodes: readonly GraphNode[];
  onFind(id: string | undefined): void;
}

/** Goes to the first node that matches, and with Enter to the next. */
export function Finder({ label, nodes, onFind }: Props) {
  const [{ text, ids, place }, setFound] = useState({ text: "", ids: [] as string[], place: 0 });
  function search(text: string) {
    const wanted = text.trim().toLowerCase();
    const matches = nodes.filter(
      ({ id, label }) => wanted && `${id}\n${label}`.toLowerCase().includes(wanted),
    );
    const isExact = (node: GraphNode) => Number(node.label.toLowerCase() === wanted);
    const ids = matches.sort((a, b) => isExact(b) - isExact(a)).map(({ id }) => id);
    setFound({ text, ids, place: 0 });
    onFind(ids[0]);
  }
  function next() {
    const following = (place + 1) % ids.length || 0;
    setFound({ text, ids, place: following });
    onFind(ids[following]);
  }
  return (
    <form
      className="row"
      onSubmit={(event) => {
        event.preventDefault();
        next();
      }}
    >
      <SearchInput label={label} value={text} onChange={search} />
      <output className="muted small numeric">
        {text.trim() && (ids.length ? `${place + 1} of ${formatNumber(ids.length)}` : "No match")}
      </output>
      {ids.length > 1 && <IconButton type="submit" icon={ChevronDown} label="Next match" />}
    </form>
  );
}
