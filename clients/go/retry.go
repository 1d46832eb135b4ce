package tradewind

import (
	"context"
	"io"
	"math/rand"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	callOutage = 10 * time.Second
	// Whoever follows a stream has chosen to wait, so a restart may take a while.
	streamOutage = 2 * time.Minute
	firstPause   = 50 * time.Millisecond
	longestPause = 500 * time.Millisecond
)

// An outage decides whether a failed call is worth another try, and pauses before it.
type outage struct {
	client          *Client
	patience, pause time.Duration
	deadline        time.Time
}

func (c *Client) newOutage(patience time.Duration) outage {
	return outage{client: c, patience: patience, pause: firstPause}
}

// rideOut returns nil when it is time to try again, or else the error for the caller.
func (o *outage) rideOut(ctx context.Context, err error, turn uint32) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		// The server may notice the deadline a moment before the context does.
		<-ctx.Done()
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s, isStatus := status.FromError(err)
	if !isStatus {
		return err
	}
	failure := explain(s)
	// A server that stops, or is swamped, cancels the calls that it has not begun.
	if failure.Code == codes.Unavailable || failure.Code == codes.Canceled && !o.client.closed.Load() {
		// Many calls that fail together make one move.
		o.client.turn.CompareAndSwap(turn, turn+1)
	} else if failure.Reason != "RATE_LIMITED" {
		return failure
	}
	if o.deadline.IsZero() {
		o.deadline = time.Now().Add(o.patience)
	}
	wait := failure.RetryAfter + o.pause/2 + time.Duration(rand.Int63n(int64(o.pause/2)))
	if wait > time.Until(o.deadline) {
		return failure
	}
	if o.pause += o.pause / 2; o.pause > longestPause {
		o.pause = longestPause
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type receiver[Response any] interface{ Recv() (Response, error) }

// follow reads a stream to its end or to visit's first error, and opens it again when it breaks.
func follow[Response any](
	ctx context.Context, c *Client, patience time.Duration,
	open func(context.Context) (receiver[Response], error), visit func(Response) error,
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outage := c.newOutage(patience)
	for {
		turn := c.turn.Load()
		stream, err := open(ctx)
		if err == io.EOF {
			// The connection broke while the request was being sent.
			err = status.Error(codes.Unavailable, "The stream broke as it was opened.")
		}
		for err == nil {
			var response Response
			if response, err = stream.Recv(); err == nil {
				outage = c.newOutage(streamOutage)
				if err := visit(response); err != nil {
					return err
				}
			}
		}
		if err == io.EOF {
			return nil
		}
		if err = outage.rideOut(ctx, err, turn); err != nil {
			return err
		}
	}
}
