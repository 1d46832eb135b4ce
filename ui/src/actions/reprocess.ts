import { Reprocess } from "@/gen/tradewind/v1/backfill_service_pb";

/** What a backfill does with a date that already has a run. */
export const REPROCESS_LABELS = new Map([
  [Reprocess.UNSPECIFIED, "Leave them"],
  [Reprocess.FAILED_TASKS, "Rerun their failed tasks"],
  [Reprocess.FAILED, "Rerun those that failed"],
  [Reprocess.COMPLETED, "Rerun all that have ended"],
]);
