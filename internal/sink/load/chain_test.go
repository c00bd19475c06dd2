package load

import (
	"slices"
	"testing"
	"time"
)

func TestAChainWhoseJobsAreAllRefusedDoesNotGrow(t *testing.T) {
	c := &chain{Streams: map[string][]progress{"p": {{Stream: "loaded", Loaded: 1}}}}
	for range 100 {
		c.Step = &step{Offers: []offer{{stream: stream{"p", randomID()}, Segments: 1}}}
		c = c.conclude(&Failure{Reason: "invalid"})
	}
	if len(c.Streams["p"]) > keptStreams || c.progressOf(stream{"p", "loaded"}).Loaded != 1 {
		t.Errorf("the chain has %+v", c.Streams)
	}
}

func TestAFileThatArrivesAfterItsJobIsSweptUp(t *testing.T) {
	s := stream{"p", "s"}
	c := chain{Streams: map[string][]progress{"p": {{Stream: "s", Loaded: 1}}}}
	late := file{s, 1, 1, true}
	due := file{s, 2, 1, true}
	now := time.Now()
	planned := c.plan([]offer{{stream: s, Segments: 2, Hour: hourOf(now)}}, []file{late, due}, Job{Location: "US"}, now).Step
	if !slices.Equal(planned.Litter, []string{late.name()}) || !slices.Equal(planned.Files, []string{due.name()}) {
		t.Errorf("the step is %+v", planned)
	}
}
