/** Every page's address. Ids are anyone's text, so no address is put together anywhere else. */

type Value = string | number | boolean | readonly string[] | null | undefined;
export type Query = Record<string, Value>;

// Browsers resolve `.` and `..` however they are escaped, so those get a tilde in front.
const DOTS = /^~*\.\.?$/;

export function encodeSegment(id: string): string {
  return encodeURIComponent(DOTS.test(id) ? `~${id}` : id);
}

export function decodeSegment(segment: string): string {
  try {
    const id = decodeURIComponent(segment);
    return DOTS.test(id) ? id.replace("~", "") : id;
  } catch {
    // A stray `%`, in an address that someone typed.
    return segment;
  }
}

/** `search` with these keys replaced. A value that is empty or false removes its key. */
export function withQuery(search: string, query: Query): string {
  const params = new URLSearchParams(search);
  for (const [key, value] of Object.entries(query)) {
    params.delete(key);
    for (const each of [value].flat()) if (each || each === 0) params.append(key, `${each}`);
  }
  return params.size ? `?${params}` : "";
}

export function address(segments: readonly string[], query: Query = {}): string {
  return `/${segments.map(encodeSegment).join("/")}${withQuery("", query)}`;
}

export function dagAddress(dagId: string, view?: string, query?: Query): string {
  return address(view ? ["dags", dagId, view] : ["dags", dagId], query);
}

export function runAddress(run: { dagId: string; runId: string }, query?: Query): string {
  return address(["dags", run.dagId, "runs", run.runId], query);
}

/** The same as `ti.log_url`. A loop's iteration goes in the query string. */
export function taskAddress(
  task: { dagId: string; runId: string; taskId: string; mapIndex?: number; iteration?: number },
  query?: Query,
): string {
  const { dagId, runId, taskId, mapIndex = -1, iteration } = task;
  const mapped = mapIndex >= 0 ? ["mapped", `${mapIndex}`] : [];
  return address(["dags", dagId, "runs", runId, "tasks", taskId, ...mapped], {
    iteration: iteration || undefined,
    ...query,
  });
}

export function signInAddress(): string {
  return address(["login"], { next: location.pathname + location.search });
}

/** The URL if it is safe to link to: absolute, and http, https or mailto. */
export function safeUrl(url: string): string | undefined {
  return /^(https?:\/\/|mailto:)/i.test(url) ? url : undefined;
}
