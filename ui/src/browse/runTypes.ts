/** Airflow 2 and 3 each have their own word for a run that assets started. */
export const RUN_TYPES = [
  { value: "scheduled", label: "Scheduled", stored: ["scheduled"] },
  { value: "manual", label: "Manual", stored: ["manual"] },
  { value: "backfill", label: "Backfill", stored: ["backfill"] },
  { value: "asset", label: "By assets", stored: ["asset_triggered", "dataset_triggered"] },
];

export function runTypeLabel(runType: string): string {
  return RUN_TYPES.find((type) => type.stored.includes(runType))?.label ?? runType;
}

/** What to ask the server for, given the values that were chosen. */
export function storedRunTypes(chosen: readonly string[]): string[] {
  return RUN_TYPES.filter((type) => chosen.includes(type.value)).flatMap((type) => type.stored);
}
