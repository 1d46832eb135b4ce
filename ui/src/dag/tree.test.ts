import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { DagSchema } from "@/gen/tradewind/v1/resources_pb";
import { type Branch, branchesOf, matching, unfolded } from "./tree";

const branches = branchesOf(
  create(DagSchema, {
    tasks: [
      { taskId: "g.h.a", groupIds: ["g.h", "g"], downstreamTaskIds: ["b", "g.c"] },
      { taskId: "b", displayName: "Bee" },
      { taskId: "g.c", groupIds: ["g"] },
    ],
  }),
);
const outline = (some: Branch[]) =>
  some.map(({ depth, label }) => ">".repeat(depth) + label).join(" ");

test("a group's tasks stand together, without its prefix", () => {
  expect(outline(branches)).toBe("g >h >>a >c Bee");
  expect(branches[0]?.taskIds).toEqual(["g.h.a", "g.c"]);
});

test("numbered tasks are in their numbers' order, but never before what they depend on", () => {
  const tasks = [{ taskId: "t10", downstreamTaskIds: ["t1"] }, { taskId: "t2" }, { taskId: "t1" }];
  expect(outline(branchesOf(create(DagSchema, { tasks })))).toBe("t2 t10 t1");
});

test("folding hides all that is within, and a search keeps the groups around a match", () => {
  expect(outline(unfolded(branches, new Set(["g.h"])))).toBe("g Bee");
  expect(outline(unfolded(branches, new Set(["g"])))).toBe("g >h >c Bee");
  expect(outline(matching(branches, ({ label }) => label === "a"))).toBe("g >h >>a");
});
