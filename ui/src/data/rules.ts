/** How the common reads follow the watch, unless a view gives its own `live` option. */

import type { DescMessage, DescMethod, DescMethodUnary, MessageShape } from "@bufbuild/protobuf";
import { DagService } from "@/gen/tradewind/v1/dag_service_pb";
import type { Run, TaskInstance } from "@/gen/tradewind/v1/resources_pb";
import {
  type ListRunsRequest,
  type ListTaskInstancesRequest,
  RunService,
} from "@/gen/tradewind/v1/run_service_pb";
import type { Live } from "./cache";
import { type Changes, instanceKey, mapChanged, runKey, withField } from "./changes";

/** A rule for a list is given all the pages that have been read. */
export interface PagedLive<Page> {
  patch?(page: Page, changes: Changes): Page;
  stale?(changes: Changes, pages: Page[]): boolean;
}

const rules = new Map<DescMethod, (request: never) => PagedLive<never>>();

function rule<I extends DescMessage, O extends DescMessage>(
  method: DescMethodUnary<I, O>,
  make: (request: MessageShape<I>) => PagedLive<MessageShape<O>>,
) {
  rules.set(method, make as never);
}

export function pagedRuleFor<Page>(method: DescMethod, request: unknown) {
  return rules.get(method)?.(request as never) as PagedLive<Page> | undefined;
}

export function ruleFor<Data>(method: DescMethod, request: unknown): Live<Data> | undefined {
  const live = pagedRuleFor<Data>(method, request);
  return live && { ...live, stale: (changes, data) => live.stale?.(changes, [data]) ?? false };
}

/** An empty filter lets everything through. */
function allows<Value>(filter: readonly Value[], value: Value): boolean {
  return filter.length === 0 || filter.includes(value);
}

function wantsRun(request: ListRunsRequest, run: Run): boolean {
  return (
    (request.dagId || run.dagId) === run.dagId &&
    (request.team || run.team) === run.team &&
    (request.backfillId || run.backfillId) === run.backfillId &&
    allows(request.dagIds, run.dagId) &&
    allows(request.states, run.state) &&
    allows(request.runTypes, run.runType) &&
    run.runId.toLowerCase().includes(request.runIdContains.toLowerCase())
  );
}

function wantsInstance(request: ListTaskInstancesRequest, each: TaskInstance): boolean {
  return (
    (request.dagId || each.dagId) === each.dagId &&
    (request.runId || each.runId) === each.runId &&
    allows(request.dagIds, each.dagId) &&
    allows(request.runIds, each.runId) &&
    allows(request.taskIds, each.taskId) &&
    allows(request.mapIndexes, each.mapIndex) &&
    allows(request.states, each.state)
  );
}

/** Whether something that changed has joined a list or left it. */
function isRegrouped<Item>(
  changed: Map<string, Item>,
  listed: Item[],
  key: (item: Item) => string,
  wants: (item: Item) => boolean,
): boolean {
  if (changed.size === 0) return false;
  const keys = new Set(listed.map(key));
  return [...changed].some(([name, item]) => keys.has(name) !== wants(item));
}

rule(RunService.method.getRun, () => ({
  patch: (data, changes) => withField(data, "run", data.run && changes.currentRun(data.run)),
}));

rule(RunService.method.listRuns, (request) => ({
  patch: (page, changes) =>
    withField(
      page,
      "runs",
      mapChanged(page.runs, (run) => changes.currentRun(run)),
    ),
  stale: (changes, pages) =>
    isRegrouped(
      changes.runs,
      pages.flatMap((page) => page.runs),
      runKey,
      (run) => wantsRun(request, run),
    ),
}));

rule(RunService.method.getTaskInstance, ({ dagId, runId, taskId }) => ({
  patch: (data, changes) =>
    withField(
      data,
      "taskInstance",
      data.taskInstance && changes.currentInstance(data.taskInstance),
    ),
  // For its latest attempt.
  stale: (changes) => changes.touches(dagId, runId, taskId),
}));

rule(RunService.method.listTaskInstances, (request) => ({
  patch: (page, changes) =>
    withField(
      page,
      "taskInstances",
      mapChanged(page.taskInstances, (each) => changes.currentInstance(each)),
    ),
  stale: (changes, pages) =>
    (!request.dagId || changes.touches(request.dagId, request.runId)) &&
    isRegrouped(
      changes.instances,
      pages.flatMap((page) => page.taskInstances),
      instanceKey,
      (each) => wantsInstance(request, each),
    ),
}));

rule(RunService.method.listAttempts, ({ dagId, runId, taskId }) => ({
  stale: (changes) => changes.touches(dagId, runId, taskId),
}));

rule(DagService.method.explain, ({ dagId, runId }) => ({
  stale: (changes) => changes.dagIds.has(dagId) || changes.touches(dagId, runId),
}));

rule(DagService.method.getDag, ({ dagId }) => ({ stale: (changes) => changes.dagIds.has(dagId) }));

rule(DagService.method.getDagSource, ({ dagId }) => ({
  stale: (changes) => changes.dagIds.has(dagId),
}));

rule(DagService.method.listDags, ({ failing, running }) => ({
  stale: (changes) => changes.dagIds.size > 0 || ((failing || running) && changes.runs.size > 0),
}));

rule(DagService.method.listImportErrors, () => ({ stale: (changes) => changes.importErrors }));
