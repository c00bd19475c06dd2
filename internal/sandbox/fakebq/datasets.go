package fakebq

import (
	"cmp"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq/internal/schema"
)

func (s *Server) dataset(ref schema.DatasetRef) (*schema.Dataset, error) {
	if d := s.datasets[ref]; d != nil {
		return d, nil
	}
	return nil, refuse(codes.NotFound, "Not found: Dataset %s", ref)
}

func (s *Server) insertDataset(r restRequest) (any, error) {
	d := new(schema.Dataset)
	if err := r.decode(d); err != nil {
		return nil, err
	}
	d.Ref.Project = cmp.Or(d.Ref.Project, r.ref.Project)
	if d.Ref.Project != r.ref.Project {
		return nil, invalid("The datasetReference names another project than the URL does")
	}
	if err := schema.CheckDataset(d); err != nil {
		return nil, invalid("%v", err)
	}
	if d.CaseInsensitive {
		return nil, unimplemented("case-insensitive datasets")
	}
	if s.datasets[d.Ref] != nil {
		return nil, refuse(codes.AlreadyExists, "Already Exists: Dataset %s", d.Ref)
	}
	touch(&d.Common)
	d.Kind = "bigquery#dataset"
	d.ID = d.Ref.String()
	d.Location = cmp.Or(d.Location, "US")
	d.Created = d.Modified
	if err := s.store.CreateDataset(d); err != nil {
		return nil, err
	}
	s.datasets[d.Ref] = d
	return d, nil
}

func (s *Server) getDataset(r restRequest) (any, error) { return s.dataset(r.ref.DatasetRef) }

func (s *Server) listDatasets(r restRequest) (any, error) {
	if r.URL.Query().Get("filter") != "" {
		return nil, unimplemented("filters on datasets.list")
	}
	items := map[string]any{}
	for ref, d := range s.datasets {
		hidden := ref.Dataset[0] == '_'
		if ref.Project == r.ref.Project && (!hidden || r.flag("all")) {
			items[ref.Dataset] = schema.Dataset{Ref: ref, Common: listed(d.Common)}
		}
	}
	return listPage(r, object{"kind": "bigquery#datasetList"}, "datasets", items)
}

// listed drops what a list call does not show.
func listed(c schema.Common) schema.Common {
	c.ETag = ""
	c.Description = ""
	c.Modified = 0
	return c
}

func (s *Server) deleteDataset(r restRequest) (any, error) {
	d, err := s.dataset(r.ref.DatasetRef)
	if err != nil {
		return nil, err
	}
	for ref, t := range s.tables {
		if ref.DatasetRef != d.Ref {
			continue
		}
		if !r.flag("deleteContents") {
			e := invalid("Dataset %s is still in use", d.Ref)
			e.reason = "resourceInUse"
			return nil, e
		}
		if err := s.drop(t); err != nil {
			return nil, err
		}
	}
	if err := s.store.DropDataset(d.Ref); err != nil {
		return nil, err
	}
	delete(s.datasets, d.Ref)
	return nil, nil
}
