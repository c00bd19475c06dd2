package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sandbox/fakebq"
)

// ParseDenial reads a permission with or without its "bigquery." prefix. The empty table stands for all.
func ParseDenial(permission, table string) (fakebq.Denial, error) {
	denial := fakebq.Denial{Permission: fakebq.Permission(strings.TrimPrefix(permission, "bigquery.")), Table: table}
	if denial.Permission.IsStorage() && table != "" {
		return denial, fmt.Errorf("%s is for every bucket; leave out --table", permission)
	}
	if err := (fakebq.Faults{Denials: []fakebq.Denial{denial}}).Validate(); err != nil {
		_, choices, _ := strings.Cut(err.Error(), "; ")
		return denial, fmt.Errorf("the stand-in has no permission %q; %s", permission, choices)
	}
	return denial, nil
}

// Deny takes a permission away in the sandbox at e, and returns all that are now denied.
func Deny(ctx context.Context, e Endpoints, denial fakebq.Denial) ([]fakebq.Denial, error) {
	return changeDenials(ctx, e, func(denials []fakebq.Denial) []fakebq.Denial {
		if slices.Contains(denials, denial) {
			return denials
		}
		return append(denials, denial)
	})
}

// Grant undoes Deny, for every table if it names none, and returns what is still denied.
func Grant(ctx context.Context, e Endpoints, denial fakebq.Denial) ([]fakebq.Denial, error) {
	return changeDenials(ctx, e, func(denials []fakebq.Denial) []fakebq.Denial {
		return slices.DeleteFunc(denials, func(d fakebq.Denial) bool {
			return d.Permission == denial.Permission && (denial.Table == "" || d.Table == denial.Table)
		})
	})
}

func changeDenials(ctx context.Context, e Endpoints, change func([]fakebq.Denial) []fakebq.Denial) ([]fakebq.Denial, error) {
	faults, err := callFaults(ctx, e, http.MethodGet, nil)
	if err != nil {
		return nil, err
	}
	faults.Denials = change(faults.Denials)
	body, err := json.Marshal(faults)
	if err != nil {
		return nil, err
	}
	faults, err = callFaults(ctx, e, http.MethodPut, body)
	return faults.Denials, err
}

func callFaults(ctx context.Context, e Endpoints, method string, body []byte) (faults fakebq.Faults, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+e.BigQueryHTTP+"/sandbox/faults", bytes.NewReader(body))
	if err != nil {
		return faults, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return faults, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return faults, fmt.Errorf("%s %s answered %s", method, request.URL, response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&faults)
	return faults, err
}
