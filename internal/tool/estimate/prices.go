package estimate

// GiB is the unit in which Google prices bytes.
const GiB = 1 << 30

// operationsPerFile allows for a staged file's upload, and its share of the listings and manifests.
const operationsPerFile = 3

// PricesDate is when ListPrices were current.
const PricesDate = "August 2026"

// ListPrices are Google's for the US, in dollars.
var ListPrices = Prices{Stream: 0.025, FreeGiB: 2048, Storage: 0.02, Operations: 0.005}

// Prices are all in one currency.
type Prices struct {
	// Stream is the Storage Write API's price for each GiB beyond a month's first FreeGiB.
	Stream  float64 `json:"stream_per_gib"`
	FreeGiB float64 `json:"free_gib"`
	// Storage and Operations are Cloud Storage's prices, for a GiB that is kept a month and for 1,000 writes or listings.
	Storage    float64 `json:"storage_per_gib_month"`
	Operations float64 `json:"per_1000_operations"`
}

// Bill is a month of one way of writing.
type Bill struct {
	StreamedBytes int64   `json:"streamed_bytes"`
	StagedBytes   int64   `json:"staged_bytes"`
	Files         int64   `json:"files"`
	Cost          float64 `json:"cost"`
}

// Bills prices the topics twice: with every table streamed, and with all loaded that can be.
func (p Prices) Bills(topics []Topic) (streamed, loaded Bill) {
	for _, topic := range topics {
		intervals := month.Seconds() / topic.EverySeconds
		for _, t := range topic.Tables {
			streamed.StreamedBytes += t.Bytes
			if !t.Loadable {
				loaded.StreamedBytes += t.Bytes
				continue
			}
			loaded.StagedBytes += t.StagedBytes
			loaded.Files += min(t.Rows, int64(float64(topic.Partitions)*intervals))
			// A staged byte stays in the bucket for two intervals. The jobs themselves are free.
			loaded.Cost += float64(t.StagedBytes) / GiB * 2 / intervals * p.Storage
		}
	}
	streamed.Cost = p.streaming(streamed.StreamedBytes)
	loaded.Cost += p.streaming(loaded.StreamedBytes) + float64(loaded.Files)*operationsPerFile/1000*p.Operations
	return streamed, loaded
}

// streaming takes a whole month's bytes, since the free ones belong to the billing account and not to a table.
func (p Prices) streaming(bytes int64) float64 {
	return max(0, float64(bytes)/GiB-p.FreeGiB) * p.Stream
}
