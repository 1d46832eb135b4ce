import fc from "fast-check";
import { expect, test } from "vitest";
import { type Box, type Direction, layOut, type Point, type Problem } from "./layout";

const SIZE: Point = [120, 40];
const SLACK = 0.01;

function flat(count: number, links: number[][], direction: Direction = "LR"): Problem {
  const nodes = Array.from({ length: count }, () => ({ parent: -1, size: SIZE }));
  return { direction, nodes, edges: links.map(([from, to]) => ({ from: from!, to: to! })) };
}

const holds = (box: Box, [x, y]: Point) =>
  x > box.x - SLACK &&
  y > box.y - SLACK &&
  x < box.x + box.width + SLACK &&
  y < box.y + box.height + SLACK;

const overlap = (a: Box, b: Box) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

const problems = fc
  .record({
    direction: fc.constantFrom<Direction>("LR", "RL", "TB", "BT"),
    parents: fc.array(fc.option(fc.nat(), { freq: 2 }), { minLength: 1, maxLength: 16 }),
    links: fc.array(fc.tuple(fc.nat(), fc.nat(), fc.boolean()), { maxLength: 20 }),
  })
  .map(({ direction, parents, links }): Problem => {
    const nodes = parents.map((each, at) => ({
      parent: each === null || !at ? -1 : each % at,
      size: SIZE,
    }));
    const leaves = [...nodes.keys()].filter((at) => nodes.every(({ parent }) => parent !== at));
    const edges = links.map(([from, to, hasLabel]) => ({
      from: leaves[from % leaves.length]!,
      to: leaves[to % leaves.length]!,
      labelSize: hasLabel ? SIZE : undefined,
    }));
    return { direction, nodes, edges };
  });

test("with any nesting and cycles, boxes keep apart and edges join their own nodes", () => {
  const property = fc.property(problems, (problem) => {
    const { boxes, routes } = layOut(problem);
    problem.nodes.forEach(({ parent }, at) => {
      const box = boxes[at]!;
      const siblings = boxes.filter(
        (_, other) => other < at && problem.nodes[other]!.parent === parent,
      );
      expect(siblings.filter((other) => overlap(box, other))).toEqual([]);
      if (parent < 0) return;
      expect(holds(boxes[parent]!, [box.x, box.y - SIZE[1]])).toBe(true);
      expect(holds(boxes[parent]!, [box.x + box.width, box.y + box.height])).toBe(true);
    });
    problem.edges.forEach(({ from, to }, at) => {
      expect(holds(boxes[from]!, routes[at]!.points[0]!)).toBe(true);
      expect(holds(boxes[to]!, routes[at]!.points.at(-1)!)).toBe(true);
    });
  });
  fc.assert(property, { numRuns: 60 });
}, 60_000);

test.each([
  ["LR", "x", 1],
  ["RL", "x", -1],
  ["TB", "y", 1],
  ["BT", "y", -1],
] as const)("%s runs along %s", (direction, axis, sign) => {
  const [first, second] = layOut(flat(2, [[0, 1]], direction)).boxes;
  expect(Math.sign(second![axis] - first![axis])).toBe(sign);
});

test.each([5, 200, 2000])(
  "a fan of %d keeps the order in which it was written",
  (width) => {
    const links = Array.from({ length: width }, (_, at) => [
      [0, at + 2],
      [at + 2, 1],
    ]).flat();
    const tops = layOut(flat(width + 2, links))
      .boxes.slice(2)
      .map(({ y }) => y);
    expect(tops).toEqual(tops.toSorted((a, b) => a - b));
  },
  60_000,
);

test.each([3, 1000])(
  "%d separate chains keep the order in which they were written",
  (count) => {
    const links = Array.from({ length: count }, (_, at) => [at, count + at]);
    const tops = layOut(flat(2 * count, links))
      .boxes.slice(0, count)
      .map(({ y }) => y);
    expect(tops).toEqual(tops.toSorted((a, b) => a - b));
  },
  60_000,
);

test("a long chain whose every node leads to the last is not routed point by point", () => {
  const links = Array.from({ length: 1999 }, (_, at) => [
    [at, at + 1],
    [at, 1999],
  ]).flat();
  const { routes } = layOut(flat(2000, links));
  expect(routes.flatMap(({ points }) => points).length).toBeLessThan(20_000);
}, 60_000);
