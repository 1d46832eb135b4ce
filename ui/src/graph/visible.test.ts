import { expect, test } from "vitest";
import { type Focus, visiblePart } from "./visible";

const nodes = [
  { id: "a" },
  { id: "outer" },
  { id: "inner", parentId: "outer" },
  { id: "b", parentId: "inner" },
  { id: "c", parentId: "outer" },
  { id: "d" },
];
const edges = ["ab", "ac", "bc", "cd"].map(([from = "", to = ""]) => ({ from, to }));

function shown(open: string[], focus?: Focus) {
  const part = visiblePart(nodes, edges, new Set(open), focus);
  return [part.nodes.map(({ id }) => id), part.edges.map(({ from, to }) => `${from}>${to}`)].map(
    String,
  );
}

test("a folded group takes over the edges of all that it holds", () => {
  expect(shown(["inner"])).toEqual(["a,outer,d", "a>outer,outer>d"]);
  expect(shown(["outer"])).toEqual(["a,outer,inner,c,d", "a>inner,a>c,inner>c,c>d"]);
});

test("a focus keeps one side of a node or a group, with the groups around it", () => {
  const open = ["outer", "inner"];
  expect(shown(open, { id: "b", side: "upstream" })).toEqual(["a,outer,inner,b", "a>b"]);
  expect(shown(open, { id: "inner", side: "downstream" })).toEqual([
    "outer,inner,b,c,d",
    "b>c,c>d",
  ]);
  expect(shown(open, { id: "gone", side: "both" })).toEqual(shown(open));
});
