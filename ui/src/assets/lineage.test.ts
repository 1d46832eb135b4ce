import fc from "fast-check";
import { expect, test } from "vitest";
import { lineageOf, neighboursOf } from "./lineage";

const linked = (...pairs: [number, number][]) =>
  pairs.map(([source, target]) => ({ source, target }));

test("a lineage has ancestors and descendants, nearest first, and no siblings", () => {
  const edges = linked([0, 1], [1, 2], [1, 3], [2, 4], [5, 4], [4, 6]);
  expect(lineageOf(2, neighboursOf(7, edges))).toEqual([2, 1, 4, 0, 6]);
});

test("wherever a lineage is cut, each node that is kept is linked to an earlier one", () => {
  const node = fc.nat(11);
  fc.assert(
    fc.property(fc.array(fc.tuple(node, node)), node, (pairs, start) => {
      const neighbours = neighboursOf(12, linked(...pairs));
      const lineage = lineageOf(start, neighbours);
      expect(lineage[0]).toBe(start);
      expect(new Set(lineage).size).toBe(lineage.length);
      lineage.slice(1).forEach((each, index) => {
        const near = [neighbours.upstream[each], neighbours.downstream[each]].flat();
        expect(lineage.slice(0, index + 1).some((earlier) => near.includes(earlier))).toBe(true);
      });
    }),
  );
});
