package fakebq

import (
	"errors"
	"strings"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/row"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

// binding is a connection's view of one table.
type binding struct {
	tableID    int64
	descriptor *descriptorpb.DescriptorProto
	accepted   *schema.Schema
	decoder    *row.Decoder
	// announced is the schema that the client is taken to know.
	announced *storagepb.TableSchema
	checked   *schema.Schema
}

// bind matches the connection's descriptor to the table, when either has changed.
func (c *connection) bind(accepted *schema.Schema, outcomes Outcomes) (*binding, error) {
	b := c.bindings[c.stream]
	if c.refused == nil && (b.accepted != accepted || !proto.Equal(b.descriptor, c.descriptor)) {
		decoder, err := row.NewDecoder(c.descriptor, accepted.Fields)
		switch extra, _ := errors.AsType[row.ExtraFieldsError](err); {
		case len(extra) > 0:
			c.refused = invalid("%v", err).about(c.stream.String(), storagepb.StorageError_SCHEMA_MISMATCH_EXTRA_FIELDS)
		case err != nil:
			c.refused = invalid("%v Entity: %s", err, c.stream)
		default:
			b.descriptor = c.descriptor
			b.accepted = accepted
			b.decoder = decoder
		}
	}
	if c.refused == nil && outcomes.OmittedRequiredFailsDescriptor && len(b.decoder.Omitted) > 0 {
		return nil, invalid("The proto schema lacks required fields: '%s' Entity: %s", strings.Join(b.decoder.Omitted, ","), c.stream)
	}
	return b, c.refused
}

// news returns the table's schema once after each change, when appends accept all of it.
func (b *binding) news(t *table) *storagepb.TableSchema {
	if len(t.lags) > 0 || b.checked == t.acceptedSchema() {
		return nil
	}
	b.checked = t.acceptedSchema()
	current := storageSchema(t.Resource.Schema.Fields)
	if proto.Equal(current, b.announced) {
		return nil
	}
	b.announced = current
	return current
}
