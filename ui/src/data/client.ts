import {
  create,
  type DescMessage,
  type DescMethodServerStreaming,
  type DescMethodUnary,
  type MessageInitShape,
  type MessageShape,
} from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { signInAddress } from "./addresses";

const transport = createGrpcWebTransport({ baseUrl: "/rpc" });

/** Sends the browser to sign in if that is what the error asks for. */
function noticed(reason: unknown): ConnectError {
  const error = ConnectError.from(reason);
  if (error.code === Code.Unauthenticated) location.assign(signInAddress());
  return error;
}

/** One call, outside the cache. A request that has a `requestId` gets one if it is empty. */
export async function call<I extends DescMessage, O extends DescMessage>(
  method: DescMethodUnary<I, O>,
  input: MessageInitShape<I>,
  signal?: AbortSignal,
): Promise<MessageShape<O>> {
  try {
    const request = withRequestId(method, input);
    return (await transport.unary(method, signal, undefined, undefined, request)).message;
  } catch (reason) {
    throw noticed(reason);
  }
}

/** A stream holds one of the six connections that a browser allows: abort it when done. */
export async function* stream<I extends DescMessage, O extends DescMessage>(
  method: DescMethodServerStreaming<I, O>,
  input: MessageInitShape<I>,
  signal: AbortSignal,
): AsyncGenerator<MessageShape<O>> {
  async function* only() {
    yield input;
  }
  try {
    yield* (await transport.stream(method, signal, undefined, undefined, only())).message;
  } catch (reason) {
    throw noticed(reason);
  }
}

export function withRequestId<I extends DescMessage, O extends DescMessage>(
  method: DescMethodUnary<I, O>,
  input: MessageInitShape<I>,
): MessageShape<I> {
  const request = create(method.input, input);
  return "requestId" in request && !request.requestId
    ? { ...request, requestId: newRequestId() }
    : request;
}

/** `crypto.randomUUID` is missing from pages that are served without TLS. */
export function newRequestId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Whether the server could not be reached, or could not answer just now. */
export function isTransient(error: unknown): boolean {
  const { code, cause } = ConnectError.from(error);
  // `fetch` reports every network failure as a TypeError.
  return code === Code.Unavailable || cause instanceof TypeError;
}

export function hasCode(error: unknown, code: Code): boolean {
  return error instanceof ConnectError && error.code === code;
}

/** An error in words for a person. */
export function messageOf(error: unknown): string {
  if (!(error instanceof ConnectError)) return error instanceof Error ? error.message : `${error}`;
  return error.cause instanceof TypeError ? "The server cannot be reached." : error.rawMessage;
}
