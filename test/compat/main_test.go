package compat

import (
	"flag"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weir/weir/internal/testkit/rig"
)

const (
	root = "../.."
)

var record = flag.Bool("record", false, "add what is new to testdata; what is there stays as it is")

func TestMain(m *testing.M) { rig.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.4000s", what, diff)
	}
}
