import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type {
  DescMessage,
  DescMethodStreaming,
  DescMethodUnary,
  MessageInitShape,
} from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";
import type { StreamResponse, Transport, UnaryResponse } from "@connectrpc/connect";
import { explain, TradewindError } from "./errors.js";
import { Servers } from "./servers.js";

export interface ClientOptions {
  /** A function is asked before each call, for a token that is renewed from time to time. */
  token: string | (() => string | Promise<string>);
  /** A private authority's certificate, to trust in place of the usual ones. */
  caFile?: string;
  /** How long a call is repeated while it is unavailable or rate-limited. 10 s by default. */
  retryForMs?: number;
}

type HeadersInit = ConstructorParameters<typeof Headers>[0];

const CALL_TIMEOUT_MS = 60_000;
const CALL_OUTAGE_MS = 10_000;
// Whoever follows a stream has chosen to wait, so a restart may take a while.
const STREAM_OUTAGE_MS = 120_000;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 500;

/** How every call is made: with the token, and again after a short outage. */
export class RetryingTransport implements Transport {
  readonly #servers: Servers;
  readonly #token: ClientOptions["token"];
  readonly #retryForMs: number;
  #isClosed = false;

  constructor(addresses: string, options: ClientOptions) {
    this.#servers = new Servers(addresses, options.caFile);
    this.#token = options.token;
    this.#retryForMs = options.retryForMs ?? CALL_OUTAGE_MS;
  }

  close(): void {
    this.#isClosed = true;
    this.#servers.close();
  }

  /** A mutation keeps its `requestId` from try to try, so it acts once. */
  async unary<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    signal: AbortSignal | undefined,
    timeoutMs: number | undefined,
    header: HeadersInit,
    input: MessageInitShape<I>,
  ): Promise<UnaryResponse<I, O>> {
    if ("requestId" in method.input.field && !(input as { requestId?: string }).requestId) {
      input = { ...input, requestId: randomUUID() };
    }
    const rideOut = this.#outage(this.#retryForMs, signal);
    for (;;) {
      const headers = await this.#authorize(header);
      const turn = this.#servers.turn;
      try {
        const server = this.#servers.at(turn);
        return await server.unary(method, signal, timeoutMs ?? CALL_TIMEOUT_MS, headers, input);
      } catch (error) {
        await rideOut(error, turn);
      }
    }
  }

  /** One try, since only a stream's reader knows where to resume. */
  async stream<I extends DescMessage, O extends DescMessage>(
    method: DescMethodStreaming<I, O>,
    signal: AbortSignal | undefined,
    timeoutMs: number | undefined,
    header: HeadersInit,
    input: AsyncIterable<MessageInitShape<I>>,
  ): Promise<StreamResponse<I, O>> {
    const headers = await this.#authorize(header);
    return this.#servers.at(this.#servers.turn).stream(method, signal, timeoutMs, headers, input);
  }

  /** A stream that is opened again when it breaks. */
  async *follow<Response>(
    open: (signal: AbortSignal) => AsyncIterable<Response>,
    signal?: AbortSignal,
    hasAnswered = false,
  ): AsyncGenerator<Response, void> {
    let rideOut = this.#outage(hasAnswered ? STREAM_OUTAGE_MS : this.#retryForMs, signal);
    for (;;) {
      const turn = this.#servers.turn;
      // Leaving a loop over Connect's responses does not end their stream.
      const left = new AbortController();
      try {
        const responses = open(signal ? AbortSignal.any([signal, left.signal]) : left.signal);
        for await (const response of responses) {
          rideOut = this.#outage(STREAM_OUTAGE_MS, signal);
          yield response;
        }
        return;
      } catch (error) {
        await rideOut(error, turn);
      } finally {
        left.abort();
      }
    }
  }

  async #authorize(header: HeadersInit): Promise<Headers> {
    const token = (typeof this.#token === "string" ? this.#token : await this.#token()).trim();
    if (this.#isClosed) throw new TradewindError(Code.Canceled, "The client is closed.");
    if (/[^ -~]/.test(token)) {
      const message = "The token holds characters that no token has.";
      throw new TradewindError(Code.Unauthenticated, message);
    }
    const headers = new Headers(header);
    if (token) headers.set("authorization", `Bearer ${token}`);
    return headers;
  }

  /** A function that returns when it is time to try again, or else throws. */
  #outage(patienceMs: number, signal?: AbortSignal) {
    let deadline: number | undefined;
    let pauseMs = FIRST_PAUSE_MS;
    return async (error: unknown, turn: number): Promise<void> => {
      signal?.throwIfAborted();
      if (!(error instanceof ConnectError)) throw error;
      const failure = explain(error);
      // A server that stops, or is swamped, cancels the calls that it has not begun.
      if ([Code.Unavailable, Code.Canceled].includes(failure.code)) this.#servers.leave(turn);
      else if (failure.reason !== "RATE_LIMITED") throw failure;
      deadline ??= performance.now() + patienceMs;
      const waitMs = failure.retryAfterMs + (pauseMs * (1 + Math.random())) / 2;
      if (performance.now() + waitMs > deadline) throw failure;
      pauseMs = Math.min(pauseMs * 1.5, LONGEST_PAUSE_MS);
      await sleep(waitMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
    };
  }
}
