package conformance

import (
	"testing"

	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

const mayRead, mayWrite = "bigquery.tables.get", "bigquery.tables.updateData"

func (e *env) permitted(table string, permissions ...string) []string {
	e.Helper()
	answer, err := e.rest.Tables.TestIamPermissions(e.path(table), &bq.TestIamPermissionsRequest{Permissions: permissions}).Context(e.Context()).Do()
	e.ok(err)
	return answer.Permissions
}

func TestATablesCreatorIsToldThatItMayWrite(t *testing.T) {
	e := anywhere(t)
	e.equal(e.permitted(e.idTable(), mayWrite), []string{mayWrite})
}

func TestAReaderMayGetAStreamAndIsToldThatItMayNotWrite(t *testing.T) {
	e := standIn(t)
	table := e.idTable()
	other := e.idTable()
	e.server.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.TablesUpdateData, Table: table, Times: 1}}})
	e.ok(errOf(e.getStream(e.defaultStream(table))))
	e.equal(e.permitted(table, mayRead, mayWrite), []string{mayRead})
	e.equal(e.permitted(other, mayRead, mayWrite), []string{mayRead, mayWrite})
	e.equal(len(e.permitted("absent", mayRead)), 0)
	e.fails(e.appendOnce(table, idField, ids(1)...).err, codes.PermissionDenied)
	e.equal(e.permitted(table, mayWrite), []string{mayWrite})

	e.server.SetFaults(fakebq.Faults{Denials: []fakebq.Denial{{Permission: fakebq.TablesGet, Table: table}}})
	e.fails(errOf(e.getStream(e.defaultStream(table))), codes.PermissionDenied)
}
