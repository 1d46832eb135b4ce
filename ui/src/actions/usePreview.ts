import type {
  DescMessage,
  DescMethodUnary,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import { useQuery } from "@tanstack/react-query";
import { rpcQuery } from "@/data/rpc";

export interface Preview<Data> {
  data: Data | undefined;
  error: Error | null;
  /** The data answers the request as it is now, so what is confirmed is what was shown. */
  isCurrent: boolean;
}

/** A dry run. It is never answered from an earlier one. */
export function usePreview<I extends DescMessage, O extends DescMessage>(
  method: DescMethodUnary<I, O>,
  input: MessageInitShape<I>,
  enabled = true,
): Preview<MessageShape<O>> {
  const { data, error, isSuccess, isPlaceholderData } = useQuery<MessageShape<O>>({
    ...rpcQuery(method, input, { keepPrevious: true, enabled }),
    gcTime: 0,
  });
  return { data, error, isCurrent: enabled && isSuccess && !isPlaceholderData };
}
