package fakebq

import (
	"net/http"
	"strings"
)

// postToTable serves the one custom method of a table, whose name follows the table's after a colon.
func (s *Server) postToTable(r *http.Request) (any, error) {
	name, isTest := strings.CutSuffix(r.PathValue("table"), ":testIamPermissions")
	if !isTest {
		return nil, unimplemented(r.Method + " " + r.URL.Path)
	}
	r.SetPathValue("table", name)
	return s.rest(CallTestPermissions, s.testPermissions)(r)
}

// testPermissions answers with those of the permissions in question that the caller has. Nobody has any on an absent table.
func (s *Server) testPermissions(r restRequest) (any, error) {
	var question struct {
		Permissions []string `json:"permissions"`
	}
	if err := r.decode(&question); err != nil {
		return nil, err
	}
	var held []string
	for _, name := range question.Permissions {
		permission, isBigQuerys := strings.CutPrefix(name, "bigquery.")
		if !isBigQuerys || !strings.HasPrefix(permission, "tables.") || !Permission(permission).isKnown() {
			return nil, invalid("Permission %s is not valid for this resource.", name)
		}
		if s.tables[r.ref] != nil && !s.faults.withholds(r.ref, Permission(permission)) {
			held = append(held, name)
		}
	}
	if held == nil {
		return object{}, nil
	}
	return object{"permissions": held}, nil
}

// testBucketPermissions answers Cloud Storage's buckets.testIamPermissions, which itself takes no permission.
func (s *Server) testBucketPermissions(r *http.Request) (any, error) {
	var held []string
	for _, name := range r.URL.Query()["permissions"] {
		if !strings.HasPrefix(name, "storage.") || !Permission(name).isKnown() {
			return nil, invalid("%s is not a valid Google Cloud Storage permission.", name)
		}
		if !s.faults.withholds(noTable, Permission(name)) {
			held = append(held, name)
		}
	}
	return object{"permissions": held}, nil
}
