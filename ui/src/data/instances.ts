/** Such as `load`, `load[2]` or `refine #3`. */
export function instanceName(each: { taskId: string; mapIndex: number; iteration?: number }) {
  const { taskId, mapIndex, iteration } = each;
  return `${taskId}${mapIndex < 0 ? "" : `[${mapIndex}]`}${iteration ? ` #${iteration}` : ""}`;
}
