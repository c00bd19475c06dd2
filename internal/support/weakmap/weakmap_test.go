package weakmap

import (
	"runtime"
	"testing"
)

func TestAValueIsFoundOnlyWhileSomethingElseHoldsIt(t *testing.T) {
	var m Map[string, [64]byte]
	held := m.Keep("held", new([64]byte))
	m.Keep("dropped", new([64]byte))
	runtime.GC()
	if m.Load("dropped") != nil {
		t.Error("the map kept a value alive")
	}
	if m.Keep("held", new([64]byte)) != held {
		t.Error("a value that is held was replaced")
	}
	if again := new([64]byte); m.Keep("dropped", again) != again {
		t.Error("a collected value stands in the way of a new one")
	}
}
