package fakesr

import (
	"encoding/json"

	"github.com/twmb/franz-go/pkg/sr"
)

type levelBody struct {
	Level sr.CompatibilityLevel `json:"compatibilityLevel"`
}

func (r *registry) getConfig(q request) (any, error) {
	if _, set := r.Levels[q.subject()]; !set && q.subject() != "" && !q.flag("defaultToGlobal") {
		return nil, refuse(codeNoSubjectConfig, "Subject '%s' does not have subject-level compatibility configured", q.subject())
	}
	return levelBody{r.level(q.subject())}, nil
}

func (r *registry) putConfig(q request) (any, error) {
	var body struct {
		Level sr.CompatibilityLevel `json:"compatibility"`
	}
	if err := json.Unmarshal(q.body, &body); err != nil || body.Level == 0 {
		return nil, refuse(codeBadLevel, "Invalid compatibility level. Valid values are NONE, BACKWARD, FORWARD, FULL, "+
			"BACKWARD_TRANSITIVE, FORWARD_TRANSITIVE and FULL_TRANSITIVE")
	}
	r.Levels[q.subject()] = body.Level
	return body, r.save()
}

func (r *registry) deleteConfig(q request) (any, error) {
	if _, set := r.Levels[q.subject()]; !set && q.subject() != "" {
		return nil, noSubject(q.subject())
	}
	old := levelBody{r.level(q.subject())}
	delete(r.Levels, q.subject())
	return old, r.save()
}

type verdict struct {
	Compatible bool     `json:"is_compatible"`
	Messages   []string `json:"messages,omitzero"`
}

// postCompatibility tests the posted schema against the version in the path, or
// else against those that registering it would.
func (r *registry) postCompatibility(q request) (any, error) {
	versions := r.versionsToCheck(q.subject())
	// As in Confluent's, "latest" passes for a subject that does not exist.
	if name := q.PathValue("version"); name != "" && (!isLatest(name) || len(versions) > 0) {
		v, err := r.findVersion(q.subject(), name, false)
		if err != nil {
			return nil, err
		}
		versions = []version{v}
	}

	var problems []string
	c, err := r.postedSchema(q)
	if err == nil {
		problems, err = r.incompatibilities(q.Context(), c.parsed, r.level(q.subject()), versions)
	} else if q.flag("verbose") && hasCode(err, codeBadSchema) {
		problems = []string{err.Error()}
		err = nil
	}
	if q.flag("verbose") {
		return verdict{len(problems) == 0, problems}, err
	}
	return verdict{Compatible: len(problems) == 0}, err
}
