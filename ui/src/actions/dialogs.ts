/** A list has these buttons on every row, so each dialog's code is fetched when it first opens. */

import { lazy } from "@/kit/lazy";

export const BackfillDialog = lazy(() => import("./BackfillDialog"), null);
export const ClearDialog = lazy(() => import("./ClearDialog"), null);
export const DeleteDagDialog = lazy(() => import("./DeleteDagDialog"), null);
export const DeleteRunDialog = lazy(() => import("./DeleteRunDialog"), null);
export const MarkRunDialog = lazy(() => import("./MarkRunDialog"), null);
export const MarkTasksDialog = lazy(() => import("./MarkTasksDialog"), null);
export const TriggerDialog = lazy(() => import("./trigger/TriggerDialog"), null);
export const UnpauseDialog = lazy(() => import("./UnpauseDialog"), null);
