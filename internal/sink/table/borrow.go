package table

import (
	"context"

	"github.com/weir/weir/internal/support/budget"
)

// Borrow returns a client for one of several users. It shares the connections and the tables' handles,
// and notes which handles it gives out. Call Return on it, and not Close. A nil client lends nil.
func (c *Client) Borrow() *Client {
	if c == nil {
		return nil
	}
	return &Client{clientState: c.clientState, borrowed: map[*Table]bool{}}
}

// Return forgets the tables that no other borrower has, and ends their connections. So whoever
// needs one next reads it afresh, and finds it as it is if it was replaced meanwhile.
func (c *Client) Return() {
	if c == nil {
		return
	}
	var unused []*Table
	c.mu.Lock()
	for t := range c.borrowed {
		t.borrowers--
		if t.borrowers == 0 {
			delete(c.tables, t.name)
			unused = append(unused, t)
		}
	}
	clear(c.borrowed)
	shared := []*link{c.shared, c.sharedForChanges}
	c.mu.Unlock()
	// A shared link keeps a writer for each table that it has served. The tables that remain open a new one.
	for _, l := range shared {
		if l != nil && len(unused) > 0 {
			l.retire()
		}
	}
	for _, t := range unused {
		t.release()
	}
}

// release ends the connections of a table that nobody uses any more, and gives its memory back.
func (t *Table) release() {
	for l := range t.links.Range {
		l.(*link).retire()
	}
	t.turn <- struct{}{}
	defer t.unlock()
	if b := t.client.budget; b != nil {
		b.Charge(budget.Tables, -t.charged)
	}
}

// newLink returns a link for the table alone, with one user.
func (t *Table) newLink() *link {
	l := newLink(t.client, false)
	t.links.Store(l, true)
	context.AfterFunc(l.ctx, func() { t.links.Delete(l) })
	return l
}
