import { useInfiniteQuery } from "@tanstack/react-query";
import { useEffect, useMemo } from "react";
import { call } from "@/data/client";
import { type LogLevel, LogService } from "@/gen/tradewind/v1/log_service_pb";
import type { LogName } from "./reader";

const WANTED_AT_ONCE = 200;

export type LogSearch = ReturnType<typeof useLogSearch>;

/** Reads on through the log until there is a screenful of matches, and then when asked to. */
export function useLogSearch(name: LogName, text: string, level: LogLevel) {
  const isOn = Boolean(text || level);
  const query = useInfiniteQuery({
    queryKey: ["log search", name, text, level],
    queryFn: ({ pageParam: offset, signal }) =>
      call(LogService.method.searchLog, { ...name, text, level, offset }, signal),
    initialPageParam: 0n,
    getNextPageParam: (page) => page.nextOffset,
    enabled: isOn,
    gcTime: 0,
    structuralSharing: false,
  });
  const { data, hasNextPage, isFetching, error, fetchNextPage, refetch } = query;
  const matches = useMemo(() => data?.pages.flatMap((page) => page.matches) ?? [], [data]);
  const isShort = matches.length < WANTED_AT_ONCE || data?.pages.at(-1)?.matches.length === 0;
  const goesOn = hasNextPage && isShort && !error;
  // biome-ignore lint/correctness/useExhaustiveDependencies: each new page lets the next be asked for.
  useEffect(() => {
    if (goesOn && !isFetching) void fetchNextPage();
  }, [goesOn, isFetching, fetchNextPage, data]);
  return {
    isOn,
    matches,
    error,
    isSearching: isFetching || goesOn,
    hasMore: hasNextPage,
    more: () => void fetchNextPage(),
    again: () => void refetch(),
  };
}
