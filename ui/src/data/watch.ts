/** The tab's one watch stream. */

import { Code } from "@connectrpc/connect";
import { RunService } from "@/gen/tradewind/v1/run_service_pb";
import { Changes } from "./changes";
import { hasCode, stream } from "./client";
import { createStore } from "./store";

// Views are told at once of a change after a quiet spell, and then at most this often.
const GATHER_MS = 80;
// The first page waits no longer than this for the watch.
const START_MS = 300;
const RETRY_MS = [100, 500, 1000, 2000, 4000];

export const watchStatus = createStore<"starting" | "slow" | "live" | "broken" | "denied">(
  "starting",
);

interface Listener {
  onChanges(changes: Changes): void;
  /** Changes may have been missed. */
  onReadAgain?(): void;
}

const listeners = new Set<Listener>();
let gathered: Changes | undefined;
let isGathering = false;
let resumeToken = "";

export function listen(listener: Listener): () => void {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

function deliver() {
  const changes = gathered;
  gathered = undefined;
  isGathering = Boolean(changes);
  if (!changes) return;
  setTimeout(deliver, GATHER_MS);
  for (const listener of listeners) listener.onChanges(changes);
}

async function follow(signal: AbortSignal) {
  let failures = 0;
  while (!signal.aborted) {
    try {
      const request = { resumeToken, includeDeployment: true };
      const responses = stream(RunService.method.watchChanges, request, signal);
      for await (const response of responses) {
        if (response.readAgain || !resumeToken) {
          gathered = undefined;
          for (const listener of listeners) listener.onReadAgain?.();
        }
        resumeToken = response.resumeToken;
        failures = 0;
        watchStatus.set("live");
        gathered = (gathered ?? new Changes()).add(response);
        if (!isGathering) deliver();
      }
    } catch (error) {
      if (failures > 0 && hasCode(error, Code.PermissionDenied)) return watchStatus.set("denied");
    }
    if (signal.aborted) return;
    // One break is routine: proxies close quiet streams.
    if (failures > 0) watchStatus.set("broken");
    const pause = RETRY_MS[Math.min(failures++, RETRY_MS.length - 1)];
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/** Watches while the tab is in view, since all tabs share six connections. Returns how to stop. */
export function startWatching(): () => void {
  let current = new AbortController();
  function restart() {
    current.abort();
    current = new AbortController();
    if (!document.hidden) void follow(current.signal);
  }
  restart();
  setTimeout(() => watchStatus.get() === "starting" && watchStatus.set("slow"), START_MS);
  document.addEventListener("visibilitychange", restart);
  // A stream over a network that has gone away may never fail.
  addEventListener("online", restart);
  return () => {
    document.removeEventListener("visibilitychange", restart);
    removeEventListener("online", restart);
    current.abort();
  };
}
