package config

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// Outputs that share a table or topic are twins. Their names go by their order, which a user may change
// between a dead letter and its replay. What tells twins apart in any order is the filter, since no two
// may have the same. So an output's identity is a fingerprint of its filter, followed by those of its
// twins. The twins' fingerprints let an output be recognised after its own filter was edited.

// Match says how a dead letter's output was found.
type Match uint8

// The matches.
const (
	// NoMatch says that the output is gone, or that it could be any of several.
	NoMatch Match = iota
	// Certain says that the output has the same filter, or that it neither has nor had a twin.
	Certain
	// Inferred says that its filter has changed and all of its twins' have not, or that the letter has only a name to go by.
	Inferred
)

// nameOutputs gives each output its Name and its Identity.
func (p *Pipeline) nameOutputs() {
	for i, name := range p.OutputNames() {
		p.Outputs[i].Name = name
	}
	fingerprints := make([]string, len(p.Outputs))
	twins := map[string][]int{}
	for i := range p.Outputs {
		fingerprints[i] = p.Outputs[i].fingerprint()
		destination, _, _ := strings.Cut(p.Outputs[i].Name, "#")
		twins[destination] = append(twins[destination], i)
	}
	for _, indexes := range twins {
		for _, i := range indexes {
			var others []string
			for _, twin := range indexes {
				if twin != i {
					others = append(others, fingerprints[twin])
				}
			}
			slices.Sort(others)
			p.Outputs[i].Identity = strings.Join(slices.Insert(others, 0, fingerprints[i]), ",")
		}
	}
}

// fingerprint is part of a stored format.
func (o *Output) fingerprint() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", o.Topic, o.Subject, strings.TrimSpace(o.Filter)))
	return fmt.Sprintf("%x", sum[:6])
}

// ownFingerprint is the one that the output's letters have. The loader may have filled in defaults since it was taken.
func (o *Output) ownFingerprint() string {
	own, _, _ := strings.Cut(o.Identity, ",")
	return own
}

// outputsTo returns the outputs that have the table or topic in an output's name.
func (p *Pipeline) outputsTo(name string) (outputs []*Output) {
	wanted, _, _ := strings.Cut(name, "#")
	for i := range p.Outputs {
		if destination, _, _ := strings.Cut(p.Outputs[i].Name, "#"); destination == wanted {
			outputs = append(outputs, &p.Outputs[i])
		}
	}
	return outputs
}

// FindOutput returns the present name of the output that had a name and an identity when it made a
// dead letter. A letter without an identity goes by the name. With NoMatch the name is the one that was given.
func (p *Pipeline) FindOutput(name, identity string) (string, Match) {
	present := p.outputsTo(name)
	if identity == "" {
		return name, matchByName(name, present)
	}
	fingerprints := strings.Split(identity, ",")
	formerTwins := fingerprints[1:]
	var unexplained []*Output
	for _, o := range present {
		if o.ownFingerprint() == fingerprints[0] {
			return o.Name, Certain
		}
		if !slices.Contains(formerTwins, o.ownFingerprint()) {
			unexplained = append(unexplained, o)
		}
	}
	switch {
	case len(unexplained) != 1 || len(present) != len(fingerprints):
		return name, NoMatch
	case len(present) == 1:
		return unexplained[0].Name, Certain
	}
	return unexplained[0].Name, Inferred
}

func matchByName(name string, present []*Output) Match {
	switch {
	case !slices.ContainsFunc(present, func(o *Output) bool { return o.Name == name }):
		return NoMatch
	case len(present) == 1:
		return Certain
	}
	return Inferred
}
