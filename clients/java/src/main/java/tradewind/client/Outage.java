package tradewind.client;

import io.grpc.Context;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/** Decides whether a failed call is worth another try, and pauses before it. */
final class Outage {
  private static final long FIRST_PAUSE_NANOS = 50_000_000;
  private static final long LONGEST_PAUSE_NANOS = 500_000_000;

  private final Servers servers;
  private final Duration patience;
  private Long began;
  private long pause = FIRST_PAUSE_NANOS;

  Outage(Servers servers, Duration patience) {
    this.servers = servers;
    this.patience = patience;
  }

  /** Returns when it is time to try again, or throws the error as a TradewindException. */
  void rideOut(StatusRuntimeException error, int turn) {
    if (servers.isClosed()) {
      throw new TradewindException(Status.CANCELLED, "The client is closed.");
    }
    var failure = new TradewindException(error);
    // A server that stops, or is swamped, cancels the calls that it has not begun.
    boolean isGivenUp = Thread.currentThread().isInterrupted() || Context.current().isCancelled();
    if (failure.code() == Status.Code.UNAVAILABLE
        || (failure.code() == Status.Code.CANCELLED && !isGivenUp)) {
      servers.leave(turn);
    } else if (!failure.reason().equals("RATE_LIMITED")) {
      throw failure;
    }
    if (began == null) {
      began = System.nanoTime();
    }
    var wait = failure.retryAfter().plusNanos(ThreadLocalRandom.current().nextLong(pause / 2, pause));
    if (wait.plusNanos(System.nanoTime() - began).compareTo(patience) > 0) {
      throw failure;
    }
    pause = Math.min(pause * 3 / 2, LONGEST_PAUSE_NANOS);
    try {
      TimeUnit.NANOSECONDS.sleep(wait.toNanos());
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
      throw new TradewindException(Status.CANCELLED.withCause(interruption), "Interrupted.");
    }
  }
}
