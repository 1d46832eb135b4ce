import { useSyncExternalStore } from "react";

/** A value that lives outside React, with a hook that follows it. */
export function createStore<Value>(initial: Value) {
  let value = initial;
  const listeners = new Set<() => void>();
  const get = () => value;
  function subscribe(listener: () => void) {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }
  function set(next: Value) {
    if (Object.is(next, value)) return;
    value = next;
    for (const listener of listeners) listener();
  }
  return { get, set, subscribe, use: () => useSyncExternalStore(subscribe, get) };
}
