package table

import (
	"context"

	rest "google.golang.org/api/bigquery/v2"
)

// Rehearse returns a client that changes nothing. It reads each table once through
// c, and then keeps what it would have done in memory. With a nil c no table exists.
// Its streams must not be written to.
func Rehearse(c *Client) *Client {
	return &Client{clientState: &clientState{tables: map[Name]*Table{}, rehearsing: true, real: c}}
}

// rehearsed is a table as a rehearsal has left it.
type rehearsed struct {
	read     bool
	resource *rest.Table
}

func (t *Table) getRehearsed(ctx context.Context) (resource *rest.Table, err error) {
	if !t.rehearsed.read && t.client.real != nil {
		if t.rehearsed.resource, err = t.client.real.Table(t.name).get(ctx); err != nil {
			return nil, err
		}
	}
	t.rehearsed.read = true
	return t.rehearsed.resource, nil
}

func (t *Table) rehearse(resource *rest.Table) (*rest.Table, error) {
	t.rehearsed = rehearsed{true, resource}
	return resource, nil
}
