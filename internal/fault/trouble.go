package fault

import "time"

// Trouble is something that is failing now, as the API shows it. If it is Held it needs a person.
type Trouble struct {
	Held   bool      `json:"held"`
	ID     ID        `json:"error"`
	Cause  string    `json:"cause"`
	Remedy string    `json:"remedy,omitempty"`
	Since  time.Time `json:"since"`
}

// TroubleOf describes an error that has lasted since some time.
func TroubleOf(err error, since time.Time) Trouble {
	classed := Of(err)
	cause, remedy := Explain(err)
	return Trouble{Held: classed.Class == NeedsPerson, ID: classed.ID, Cause: cause, Remedy: remedy, Since: since.UTC()}
}

// Explain parts an error's text into its cause and its remedy, which may be empty.
func Explain(err error) (cause, remedy string) {
	classed := *Of(err)
	remedy = classed.Remedy
	classed.Remedy = ""
	return classed.Error(), remedy
}
