/** What a view begins with is read while its code, and the DAG itself, are on their way. */

import { useEffect } from "react";
import { prepareLayout } from "@/graph/useDrawing";
import { useTimeline } from "./gantt/useTimeline";
import { useGridRuns } from "./grid/GridView";
import { useChosenRun } from "./RunPicker";
import { useColumns } from "./useColumns";
import type { View } from "./views";

export const READ_AHEAD: Partial<Record<View, (props: { dagId: string }) => null>> = {
  grid: function Grid({ dagId }) {
    const runIds = useGridRuns(dagId).items.map(({ runId }) => runId);
    useColumns(dagId, runIds.slice(0, 25));
    return null;
  },
  graph: function Graph({ dagId }) {
    const { run } = useChosenRun(dagId);
    useColumns(dagId, run ? [run.runId] : []);
    useEffect(prepareLayout, []);
    return null;
  },
  gantt: function Gantt({ dagId }) {
    useTimeline(dagId, useChosenRun(dagId).run?.runId);
    return null;
  },
};
