package consumer

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/support/recycle"
)

var (
	bytePool    recycle.Pool[byte]
	recordPool  recycle.Pool[Record]
	fetchedPool recycle.Pool[kgo.Record]
)

// fetchPools lets the client reuse what it decodes into, since records are copied out of a fetch at once.
type fetchPools struct{}

func (fetchPools) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte { return nil } // the throttle gets its own
func (fetchPools) PutDecompressBytes(buffer []byte)                           { bytePool.Put(buffer) }
func (fetchPools) GetRecords(n int) []kgo.Record                              { return fetchedPool.Get(n)[:n] }
func (fetchPools) PutRecords(records []kgo.Record)                            { fetchedPool.Put(records) }
