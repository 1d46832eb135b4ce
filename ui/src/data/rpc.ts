/** Hooks for reads and changes. Each takes a method's descriptor: `RunService.method.getRun`. */

import {
  create,
  type DescMessage,
  type DescMethod,
  type DescMethodUnary,
  type MessageInitShape,
  type MessageShape,
  toJson,
} from "@bufbuild/protobuf";
import {
  hashKey,
  type InfiniteData,
  keepPreviousData,
  useInfiniteQuery,
  useMutation,
  useQuery,
} from "@tanstack/react-query";
import { useCallback, useEffect, useMemo } from "react";
import { toast } from "@/kit/toast";
import { type Live, queryClient } from "./cache";
import { mapChanged, withField } from "./changes";
import { call, isTransient, messageOf, withRequestId } from "./client";
import { type PagedLive, pagedRuleFor, ruleFor } from "./rules";

interface ReadOptions {
  enabled?: boolean;
  /** Go on showing the last answer while that to a changed request is on its way. */
  keepPrevious?: boolean;
  /** For how many milliseconds an answer serves a view that opens, without a new read. */
  staleTime?: number;
}

function keyOf(method: DescMethod, request: MessageShape<DescMessage>) {
  return [method.parent.typeName, method.name, toJson(method.input, request)];
}

function sharedOptions({ keepPrevious, ...rest }: ReadOptions) {
  return {
    ...rest,
    ...(keepPrevious && { placeholderData: keepPreviousData }),
  };
}

/** The options of `useRpc`, for `useQueries` and `queryClient.fetchQuery`. */
export function rpcQuery<I extends DescMessage, O extends DescMessage>(
  method: DescMethodUnary<I, O>,
  input: MessageInitShape<I>,
  { live, ...options }: ReadOptions & { live?: Live<MessageShape<O>> } = {},
) {
  const request = create(method.input, input);
  return {
    ...sharedOptions(options),
    queryKey: keyOf(method, request),
    queryFn: ({ signal }: { signal: AbortSignal }) => call(method, request, signal),
    meta: { live: live ?? ruleFor(method, request) },
  };
}

/** One read. Those that rules.ts names follow the watch; for any other, give `live`. */
export function useRpc<I extends DescMessage, O extends DescMessage>(
  method: DescMethodUnary<I, O>,
  input: MessageInitShape<I>,
  options: ReadOptions & { live?: Live<MessageShape<O>> } = {},
) {
  return useQuery<MessageShape<O>>(rpcQuery(method, input, options));
}

/** What a table needs of a list that is read page by page. */
export interface Paged<Item> {
  items: Item[];
  /** Changes when the request does. */
  key?: string;
  /** If the request has `includeTotalSize`. */
  total?: number;
  isTotalCapped: boolean;
  hasMore: boolean;
  loadMore(): void;
  isPending: boolean;
  error: Error | null;
  refetch(): void;
}

type Page = { nextPageToken?: string; totalSize?: number; totalSizeCapped?: boolean };

/** A list, a page at a time or, with `all`, to its end. It keeps its rows while a filter changes. */
export function usePagedRpc<I extends DescMessage, O extends DescMessage, Item>(
  method: DescMethodUnary<I, O>,
  input: MessageInitShape<I>,
  itemsOf: (page: MessageShape<O>) => Item[],
  {
    live,
    all,
    ...options
  }: ReadOptions & { live?: PagedLive<MessageShape<O>>; all?: boolean } = {},
): Paged<Item> & { pages: MessageShape<O>[] } {
  type Data = InfiniteData<MessageShape<O>, string>;
  const request = create(method.input, input);
  const query = useInfiniteQuery<MessageShape<O>, Error, Data, unknown[], string>({
    ...sharedOptions({ keepPrevious: !all, ...options }),
    queryKey: [...keyOf(method, request), "pages"],
    queryFn: ({ pageParam, signal }) => call(method, { ...request, pageToken: pageParam }, signal),
    initialPageParam: "",
    getNextPageParam: (page) => (page as Page).nextPageToken || undefined,
    meta: { live: overPages(live ?? pagedRuleFor(method, request)) },
  });
  const { data, hasNextPage, isFetching, isError, fetchNextPage } = query;
  const pages = useMemo(() => data?.pages ?? [], [data]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: `itemsOf` only picks a field.
  const items = useMemo(() => pages.flatMap(itemsOf), [pages]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: each new page lets the next be asked for.
  const loadMore = useCallback(() => {
    if (hasNextPage && !isFetching && !isError) void fetchNextPage({ cancelRefetch: false });
  }, [hasNextPage, isFetching, isError, fetchNextPage, pages.length]);
  useEffect(() => {
    if (all) loadMore();
  }, [all, loadMore]);
  const first = pages[0] as Page | undefined;
  return {
    items,
    key: hashKey(keyOf(method, request)),
    pages,
    total: "includeTotalSize" in request && request.includeTotalSize ? first?.totalSize : undefined,
    isTotalCapped: first?.totalSizeCapped ?? false,
    hasMore: hasNextPage,
    loadMore,
    isPending: query.isPending,
    error: query.error,
    refetch: query.refetch,
  };
}

function overPages<Page>(live?: PagedLive<Page>): Live<InfiniteData<Page>> | undefined {
  return (
    live && {
      stale: (changes, data) => live.stale?.(changes, data.pages) ?? false,
      patch: (data, changes) =>
        withField(
          data,
          "pages",
          mapChanged(data.pages, (page) => live.patch?.(page, changes) ?? page),
        ),
    }
  );
}

/** Has these methods' answers read again; with no method, all that is on the page. */
export function invalidate(...methods: DescMethod[]): Promise<void> {
  return queryClient.invalidateQueries({
    predicate: ({ queryKey: [service, name] }) =>
      methods.length === 0 ||
      methods.some((method) => method.parent.typeName === service && method.name === name),
  });
}

interface ActionOptions<Response> {
  /** Shown as a toast. */
  success?: string | ((response: Response) => string);
  onSuccess?(response: Response): void;
  /** The view shows `error` itself, as a form does. Otherwise it is shown as a toast. */
  inlineError?: boolean;
  /** What to read again. By default, all that is on the page. */
  invalidates?: DescMethod[];
}

/** A change: `action.mutate(request)`. If the connection fails, it is sent again under the same id. */
export function useAction<I extends DescMessage, O extends DescMessage>(
  method: DescMethodUnary<I, O>,
  { success, onSuccess, inlineError, invalidates }: ActionOptions<MessageShape<O>> = {},
) {
  return useMutation<MessageShape<O>, Error, MessageInitShape<I>>({
    async mutationFn(input) {
      const request = withRequestId(method, input);
      return call(method, request).catch((error) => {
        if ("requestId" in request && isTransient(error)) return call(method, request);
        throw error;
      });
    },
    onSuccess(response) {
      if (success) toast.success(typeof success === "string" ? success : success(response));
      onSuccess?.(response);
      if (invalidates?.length !== 0) void invalidate(...(invalidates ?? []));
    },
    onError: (error) => inlineError || toast.error(messageOf(error)),
  });
}
