package fakebq

import (
	"cmp"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
	"github.com/weir/weir/internal/sandbox/fakebq/internal/value"
)

func (s *Server) table(ref schema.TableRef) (*table, error) {
	if _, err := s.dataset(ref.DatasetRef); err != nil {
		return nil, err
	}
	if t := s.tables[ref]; t != nil {
		return t, nil
	}
	if strings.Contains(ref.Table, "$") {
		return nil, unimplemented("partition decorators")
	}
	return nil, refuse(codes.NotFound, "Not found: Table %s", ref)
}

func (t *table) response() any {
	return struct {
		*schema.Table
		NumRows schema.Int64 `json:"numRows"`
	}{t.Resource, schema.Int64(t.Rows)}
}

func (o Outcomes) schemaRules() schema.Rules {
	return schema.Rules{ExactCasePrefixes: o.ExactCasePrefixes, ReservedTables: o.ReservedTableNames, KeepOmitted: o.PatchKeepsOmitted}
}

func (s *Server) insertTable(r restRequest) (any, error) {
	d, err := s.dataset(r.ref.DatasetRef)
	if err != nil {
		return nil, err
	}
	faults := s.faults.get()
	resource, err := s.parseNewTable(r, faults.Outcomes.schemaRules())
	if err != nil {
		return nil, err
	}
	// The rate limit comes first: creators that race meet it as well as 409.
	if err := s.limitTableUpdates(resource); err != nil {
		return nil, err
	}
	if s.tables[r.ref] != nil {
		return nil, refuse(codes.AlreadyExists, "Already Exists: Table %s", r.ref)
	}
	touch(&resource.Common)
	resource.Kind = "bigquery#table"
	resource.ID = r.ref.String()
	resource.Type = "TABLE"
	resource.Location = d.Location
	resource.Created = resource.Modified
	if p := resource.TimePartitioning; p != nil && d.PartitionExpirationMs > 0 {
		p.ExpirationMs = cmp.Or(p.ExpirationMs, d.PartitionExpirationMs)
	} else if d.TableExpirationMs > 0 {
		resource.ExpirationTime = cmp.Or(resource.ExpirationTime, resource.Created+d.TableExpirationMs)
	}
	stored, err := s.store.CreateTable(resource)
	if err != nil {
		return nil, err
	}
	t := &table{Table: stored}
	t.delay(faults, newTable, "")
	if s.dropped[r.ref] {
		t.delay(faults, recreatedTable, "")
	}
	s.tables[r.ref] = t
	s.stats.TablesCreated++
	return t.response(), nil
}

func (s *Server) parseNewTable(r restRequest, rules schema.Rules) (*schema.Table, error) {
	var body struct {
		schema.Table
		View             any `json:"view"`
		MaterializedView any `json:"materializedView"`
		External         any `json:"externalDataConfiguration"`
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	t := &body.Table
	if body.View != nil || body.MaterializedView != nil || body.External != nil {
		return nil, unimplemented("views or external tables")
	}
	if t.Ref != r.ref {
		return nil, invalid("The tableReference must name the project and dataset that the URL does")
	}
	if err := rules.CheckTable(t); err != nil {
		return nil, invalid("%v", err)
	}
	tagged := false
	schema.Walk(t.Schema.Fields, func(_ string, f *schema.Field) {
		tagged = tagged || f.Tagged()
	})
	return t, s.checkColumns(t, tagged)
}

// checkColumns applies the rules that need more than the schema package knows.
func (s *Server) checkColumns(t *schema.Table, sentPolicyTags bool) error {
	for _, f := range t.Schema.Fields {
		if _, err := value.ParseDefault(f); err != nil {
			return invalid("Invalid default value expression for field %s: %v", f.Name, err)
		}
	}
	if sentPolicyTags {
		return s.faults.denied(t.Ref, TablesSetCategory)
	}
	return nil
}

func (s *Server) getTable(r restRequest) (any, error) {
	s.stats.TableGets++
	t, err := s.table(r.ref)
	if err != nil {
		return nil, err
	}
	return t.response(), nil
}

func (s *Server) patchTable(r restRequest) (any, error) {
	t, err := s.table(r.ref)
	if err != nil {
		return nil, err
	}
	if etag := strings.Trim(r.Header.Get("If-Match"), `"`); etag != "" && etag != "*" && etag != t.Resource.ETag {
		return nil, refuse(codes.FailedPrecondition, "Precondition check failed.")
	}
	faults := s.faults.get()
	next, growth, err := faults.Outcomes.schemaRules().Patch(t.Resource, r.body)
	if err == nil && t.Changed {
		err = schema.CheckKeepsChanges(t.Resource, next)
	}
	if err != nil {
		return nil, invalid("%v", err)
	}
	if err := s.checkColumns(next, growth.SentPolicyTags); err != nil {
		return nil, err
	}
	if err := s.limitTableUpdates(next); err != nil {
		return nil, err
	}
	touch(&next.Common)
	if err := s.store.UpdateTable(t.Table, next); err != nil {
		return nil, err
	}
	t.accepted = nil
	for _, path := range growth.Added {
		t.delay(faults, newColumn, path)
	}
	for _, path := range growth.Relaxed {
		t.delay(faults, relaxedColumn, path)
	}
	s.stats.TablePatches++
	return t.response(), nil
}

func (s *Server) listTables(r restRequest) (any, error) {
	if _, err := s.dataset(r.ref.DatasetRef); err != nil {
		return nil, err
	}
	items := map[string]any{}
	for ref, t := range s.tables {
		if ref.DatasetRef == r.ref.DatasetRef {
			item := *t.Resource
			item.Common = listed(item.Common)
			item.Schema = schema.Schema{}
			items[ref.Table] = item
		}
	}
	return listPage(r, object{"kind": "bigquery#tableList", "totalItems": len(items)}, "tables", items)
}

func (s *Server) deleteTable(r restRequest) (any, error) {
	t, err := s.table(r.ref)
	if err != nil {
		return nil, err
	}
	return nil, s.drop(t)
}

// drop removes a table, which takes its streams with it.
func (s *Server) drop(t *table) error {
	for _, st := range s.streams {
		if st.TableID == t.ID {
			if err := s.endStream(st, true); err != nil {
				return err
			}
		}
	}
	if err := s.store.DropTable(t.Table); err != nil {
		return err
	}
	delete(s.tables, t.Resource.Ref)
	s.dropped[t.Resource.Ref] = true
	return nil
}
