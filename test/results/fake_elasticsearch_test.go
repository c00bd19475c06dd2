package results

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// elasticsearch serves the calls that weir makes, and fails the test for one that a real server would refuse.
type elasticsearch struct {
	t  *testing.T
	mu sync.Mutex
	// indices has each document's source, by index and _id.
	indices map[string]map[string]string
	// authorization is the header that it insists on, and largest the limit of a request, where they are set.
	authorization string
	largest       int
	// judge may turn a document down, with a status and an error's type.
	judge func(source string) (int, string)
}

func newElasticsearch(t *testing.T) *elasticsearch {
	return &elasticsearch{t: t, indices: map[string]map[string]string{}}
}

func (e *elasticsearch) locked(do func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	do()
}

func (e *elasticsearch) documents() (all []string) {
	e.locked(func() {
		for _, index := range e.indices {
			for _, source := range index {
				all = append(all, source)
			}
		}
	})
	return all
}

func failure(status int, kind, reason string) map[string]any {
	return map[string]any{"status": status, "error": map[string]string{"type": kind, "reason": reason}}
}

func (e *elasticsearch) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	e.mu.Lock()
	defer e.mu.Unlock()
	answer := e.answer(r, string(body))
	if status, failed := answer["status"].(int); failed {
		w.WriteHeader(status)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (e *elasticsearch) answer(r *http.Request, body string) map[string]any {
	index := strings.TrimSuffix(r.URL.Path[1:], "/_mapping")
	contentType := r.Header.Get("Content-Type")
	switch {
	case r.Header.Get("Authorization") != e.authorization:
		return failure(http.StatusUnauthorized, "security_exception", "unable to authenticate")
	case r.Method == http.MethodPost && index == "_bulk" && contentType == "application/x-ndjson" && strings.HasSuffix(body, "\n"):
		if e.largest > 0 && len(body) > e.largest {
			return map[string]any{"status": http.StatusRequestEntityTooLarge}
		}
		return e.bulk(strings.Split(strings.TrimSuffix(body, "\n"), "\n"))
	case r.Method == http.MethodPut && contentType == "application/json" && json.Valid([]byte(body)) && index == strings.ToLower(index):
		if e.indices[index] != nil {
			return failure(http.StatusBadRequest, "resource_already_exists_exception", "")
		}
		e.indices[index] = map[string]string{}
	case r.Method != http.MethodHead && r.Method != http.MethodGet:
		e.t.Errorf("Elasticsearch would refuse %s %s of type %q", r.Method, r.URL, contentType)
	case e.indices[index] == nil:
		return failure(http.StatusNotFound, "index_not_found_exception", "no such index")
	}
	return map[string]any{}
}

func (e *elasticsearch) bulk(lines []string) map[string]any {
	var items []any
	for i := 0; i < len(lines); i += 2 {
		var action struct{ Index map[string]string }
		err := json.Unmarshal([]byte(lines[i]), &action)
		index := e.indices[action.Index["_index"]]
		id := action.Index["_id"]
		if err != nil || len(action.Index) != 2 || index == nil || id == "" || len(id) > 512 || i+1 == len(lines) || !json.Valid([]byte(lines[i+1])) {
			e.t.Errorf("the action %s is malformed, has no document, or names an index without a mapping", lines[i])
			return failure(http.StatusBadRequest, "illegal_argument_exception", "")
		}
		if e.judge != nil {
			if status, kind := e.judge(lines[i+1]); status != 0 {
				items = append(items, map[string]any{"index": failure(status, kind, "Preview of field's value: "+lines[i+1])})
				continue
			}
		}
		status := http.StatusCreated
		if index[id] != "" {
			status = http.StatusOK
		}
		index[id] = lines[i+1]
		items = append(items, map[string]any{"index": map[string]int{"status": status}})
	}
	return map[string]any{"items": items}
}
