package table

import (
	"context"
	"net/http"

	rest "google.golang.org/api/bigquery/v2"
)

// List returns the tables of a dataset. One that does not exist has none.
func (c *Client) List(ctx context.Context, project, dataset string) (names []Name, err error) {
	const pageSize = 1000
	if c.rehearsing && c.real == nil {
		return nil, nil
	}
	if c.rehearsing {
		return c.real.List(ctx, project, dataset)
	}
	for token := ""; ; {
		page, err := call(ctx, c, func(ctx context.Context) (*rest.TableList, error) {
			return c.rest.Tables.List(project, dataset).MaxResults(pageSize).PageToken(token).Context(ctx).Do()
		})
		if hasStatus(err, http.StatusNotFound) {
			return nil, nil
		}
		if err != nil {
			return nil, classifyREST(err, "list the tables of "+project+"."+dataset, "bigquery.tables.list")
		}
		for _, listed := range page.Tables {
			names = append(names, Name{Project: project, Dataset: dataset, Table: listed.TableReference.TableId})
		}
		token = page.NextPageToken
		if token == "" {
			return names, nil
		}
	}
}
