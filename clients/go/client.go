// Package tradewind is a client for Tradewind's gRPC API. It adds tokens, TLS, safe retries, paging
// and waiting to the generated package tradewindv1.
package tradewind

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "tradewind/tradewindv1"
)

const callTimeout = time.Minute

// Options say how a Client connects.
type Options struct {
	Token string
	// TokenFunc, if set, is asked before each call, for a token that is renewed from time to time.
	TokenFunc func(context.Context) (string, error)
	// CAFile is a private authority's certificate, to trust in place of the system's.
	CAFile string
	// RetryFor is how long a call is repeated while it is unavailable or rate-limited. Zero means
	// 10 s, and less than zero means no retries.
	RetryFor time.Duration
}

// A Client is safe for concurrent use. It is also the connection that the generated constructors
// take, as in tradewindv1.NewPoolServiceClient(client).
type Client struct {
	Dags pb.DagServiceClient
	Runs pb.RunServiceClient

	options Options
	servers []*grpc.ClientConn
	// Calls go to one server until it is left for the next.
	turn   atomic.Uint32
	closed atomic.Bool
}

// NewClient takes HOST:PORT, or several of those separated by commas. It does not wait for a server.
func NewClient(address string, options Options) (*Client, error) {
	if options.RetryFor == 0 {
		options.RetryFor = callOutage
	}
	c := &Client{options: options}
	c.Dags, c.Runs = pb.NewDagServiceClient(c), pb.NewRunServiceClient(c)
	listed := strings.Fields(strings.ReplaceAll(address, ",", " "))
	if len(listed) == 0 {
		return nil, newError(codes.InvalidArgument, "The address is empty.")
	}
	for _, one := range listed {
		server, err := dial(one, options.CAFile)
		if err != nil {
			c.Close()
			return nil, err
		}
		c.servers = append(c.servers, server)
	}
	return c, nil
}

// Close ends the connections, and the calls on them.
func (c *Client) Close() (err error) {
	c.closed.Store(true)
	for _, server := range c.servers {
		if failure := server.Close(); failure != nil {
			err = failure
		}
	}
	return err
}

// Invoke makes a call for the generated code. A mutation keeps its request_id from try to try, so
// it acts once.
func (c *Client) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	request, err := withRequestID(request.(proto.Message))
	if err != nil {
		return err
	}
	outage := c.newOutage(c.options.RetryFor)
	for {
		authorized, err := c.authorize(ctx)
		if err != nil {
			return err
		}
		turn := c.turn.Load()
		try, cancel := context.WithTimeout(authorized, timeoutOf(ctx))
		err = c.server(turn).Invoke(try, method, request, response, options...)
		cancel()
		if err == nil {
			return nil
		}
		if err = outage.rideOut(ctx, err, turn); err != nil {
			return err
		}
	}
}

// NewStream opens a stream for the generated code. Only its reader knows where to resume it.
func (c *Client) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	ctx, err := c.authorize(ctx)
	if err != nil {
		return nil, err
	}
	return c.server(c.turn.Load()).NewStream(ctx, desc, method, options...)
}

func (c *Client) server(turn uint32) *grpc.ClientConn {
	return c.servers[turn%uint32(len(c.servers))]
}

func (c *Client) authorize(ctx context.Context) (_ context.Context, err error) {
	token := c.options.Token
	if c.options.TokenFunc != nil {
		if token, err = c.options.TokenFunc(ctx); err != nil {
			return nil, err
		}
	}
	if token = strings.TrimSpace(token); token == "" {
		return ctx, nil
	}
	if strings.IndexFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) >= 0 {
		return nil, newError(codes.Unauthenticated, "The token holds characters that no token has.")
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token), nil
}

func timeoutOf(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return callTimeout
}

func withRequestID(request proto.Message) (proto.Message, error) {
	field := fieldOf(request, "request_id")
	if field == nil || request.ProtoReflect().Has(field) {
		return request, nil
	}
	var id [16]byte
	if _, err := rand.Read(id[:]); err != nil {
		return nil, err
	}
	request = clone(request)
	request.ProtoReflect().Set(field, protoreflect.ValueOfString(hex.EncodeToString(id[:])))
	return request, nil
}

func fieldOf(message proto.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	return message.ProtoReflect().Descriptor().Fields().ByName(name)
}

// clone copies a request, since the caller may use its own again. The copy of nil is empty.
func clone[Message proto.Message](request Message) Message {
	copied := request.ProtoReflect().New().Interface()
	proto.Merge(copied, request)
	return copied.(Message)
}
