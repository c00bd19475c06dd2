package pipeline

import (
	"github.com/weir/weir/internal/client/bucket"
	"github.com/weir/weir/internal/config"
)

// bucketLocation says where a URL of the config points. It is read with BigQuery's credentials.
func bucketLocation(b *config.Bucket, credentials config.BigQuery) bucket.Location {
	return bucket.Location{
		Scheme: b.Scheme, Bucket: b.Name, Prefix: b.Prefix, Endpoint: b.Endpoint, Local: b.Local, Region: b.Region, Google: googleOf(credentials),
	}
}
