package table

import (
	"google.golang.org/grpc/experimental"

	"github.com/weir/weir/internal/support/recycle"
)

// gRPC's own pool clears each buffer, of 1 MiB for any request above 32 KiB, though the request then overwrites it.
// The pool can be replaced only for the whole process, and only before it is used.
func init() { experimental.SetDefaultBufferPool(new(requestBuffers)) }

type requestBuffers struct{ pool recycle.Pool[byte] }

func (r *requestBuffers) Get(length int) *[]byte { return new(r.pool.Get(length)[:length]) }

func (r *requestBuffers) Put(buffer *[]byte) { r.pool.Put(*buffer) }
