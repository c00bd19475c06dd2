package layout

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/internal/fault"
)

const maxConflictsListed = 10

// Conflict is the cause of a hold for which a record's schema alone is to blame: the table and the
// config may well suit other schemas. The caller can treat that schema's records as bad instead.
type Conflict struct {
	text string
	// MayBeSetup says that a setting which is missing would explain it as well, unless another schema is known to fit.
	MayBeSetup bool
}

func (c *Conflict) Error() string { return c.text }

// objections collects the reasons for which a record type cannot be bound.
type objections struct {
	causes, remedies []string
	// blamesSetup says that the config or the table would stop records of any schema.
	blamesSetup bool
	// blamesSchema says that the schema is at fault, whatever else is.
	blamesSchema bool
}

// conflict notes that the schema does not fit the table.
func (o *objections) conflict(cause, remedy string) {
	o.blamesSchema = true
	o.suspectSetup(cause, remedy)
}

// suspectSetup notes a conflict that may as well come from a setting which is missing.
func (o *objections) suspectSetup(cause, remedy string) {
	if len(o.causes) == maxConflictsListed {
		return
	}
	o.causes = append(o.causes, cause)
	if !slices.Contains(o.remedies, remedy) {
		o.remedies = append(o.remedies, remedy)
	}
}

// misconfigured notes a fault that is no record's.
func (o *objections) misconfigured(cause, remedy string) {
	if !o.blamesSetup {
		*o = objections{blamesSetup: true}
	}
	o.conflict(cause, remedy)
}

// err returns a hold that lists the objections, or nil if there is none.
func (o *objections) err() error {
	if len(o.causes) == 0 {
		return nil
	}
	text := strings.Join(o.causes, "; ")
	var cause error = &Conflict{text: text, MayBeSetup: !o.blamesSchema}
	if o.blamesSetup {
		cause = errors.New(text)
	}
	return fault.Hold(fault.SchemaConflict, cause, strings.Join(o.remedies, "; "))
}
