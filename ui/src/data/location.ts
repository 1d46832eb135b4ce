import { useCallback, useMemo } from "react";
import { useParams } from "wouter";
import { navigate, usePathname, useSearch } from "wouter/use-browser-location";
import { decodeSegment, type Query, withQuery } from "./addresses";
import { type Moment, readInstant, toMs } from "./time";

export { navigate };

/**
 * The router's view of the address. It unescapes a path once, after which `%2F` and `%252F` look
 * alike, so it is given one that is escaped once more.
 */
export function useRouterLocation(): [string, typeof navigate] {
  return [usePathname().replaceAll("%", "%25"), navigate];
}

/** The matched route's parameters, decoded. Use it in place of the router's `useParams`. */
export function useRouteParams<Params extends Record<string, string | undefined>>(): Params {
  const entries = Object.entries(useParams<Record<string, string | undefined>>());
  return Object.fromEntries(
    entries.map(([key, raw]) => [key, raw && decodeSegment(raw)]),
  ) as Params;
}

export function useQueryString(): URLSearchParams {
  const search = useSearch();
  return useMemo(() => new URLSearchParams(search), [search]);
}

/** Changes some keys of the query string. With `push`, the Back button undoes it. */
export function setQuery(query: Query, { push = false } = {}): void {
  navigate(location.pathname + withQuery(location.search, query), { replace: !push });
}

/** Like `useState`, in the query string. The fallback is left out of the address. */
export function useQueryState(key: string, fallback = ""): [string, (value: string) => void] {
  const set = useCallback(
    (value: string) => setQuery({ [key]: value === fallback ? undefined : value }),
    [key, fallback],
  );
  return [useQueryString().get(key) ?? fallback, set];
}

/** The same for one of some choices. Anything else counts as the first. */
export function useQueryChoice<const Choice extends string>(
  key: string,
  choices: readonly [Choice, ...Choice[]],
): [Choice, (value: Choice) => void] {
  const [value, set] = useQueryState(key, choices[0]);
  return [choices.find((choice) => choice === value) ?? choices[0], set];
}

/** The same for a key that is repeated. */
export function useQueryList(key: string): [string[], (values: readonly string[]) => void] {
  const params = useQueryString();
  const set = useCallback((values: readonly string[]) => setQuery({ [key]: values }), [key]);
  return [useMemo(() => params.getAll(key), [params, key]), set];
}

/** A time in the query string, as the props of a `DateTimeInput`. */
export function useQueryTime(key: string) {
  const [text, set] = useQueryState(key);
  const onChange = (moment?: Moment) => set(moment ? new Date(toMs(moment)).toISOString() : "");
  return { value: readInstant(text), onChange };
}
