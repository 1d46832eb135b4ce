import { type ComponentType, type ReactNode, useEffect } from "react";
import { createStore } from "@/data/store";
import { Loading } from "./feedback";

/** A part of the app could not be fetched, as happens once the server has been upgraded. */
export class MissingChunk extends Error {}

/**
 * A component whose code is fetched when it is first shown. React's own `lazy` holds a fallback on
 * the screen for 300 ms, which is far longer than the fetch takes.
 */
export function lazy<Props extends object>(
  load: () => Promise<{ default: ComponentType<Props> }>,
  fallback: ReactNode | ((props: Props) => ReactNode) = <Loading />,
) {
  const loaded = createStore<{ default: ComponentType<Props> } | MissingChunk | undefined>(
    undefined,
  );
  const preload = () =>
    load().then(loaded.set, (cause) => loaded.set(new MissingChunk(`${cause}`, { cause })));
  // biome-ignore lint/correctness/noComponentHookFactories: it is called once, by a module.
  function Lazy(props: Props) {
    const module = loaded.use();
    useEffect(() => void preload(), []);
    if (module instanceof MissingChunk) throw module;
    if (module) return <module.default {...props} />;
    return typeof fallback === "function" ? fallback(props) : fallback;
  }
  return Object.assign(Lazy, { preload });
}
