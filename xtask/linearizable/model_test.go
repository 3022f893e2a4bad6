package main

import (
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"
)

func done(verb string, write, revision uint64) operation {
	return operation{Verb: verb, Outcome: "done", Write: write, Revision: revision}
}

func ended(verb, outcome string) operation {
	return operation{Verb: verb, Outcome: outcome}
}

func (op operation) expecting(revision uint64) operation {
	op.Expected = revision
	return op
}

func (op operation) listedAt(revision uint64) operation {
	op.ListedAt = revision
	return op
}

// Each case follows the creation of write 1 at revision 10, and no two of its operations overlap.
func TestModel(t *testing.T) {
	type then = []operation
	missing := ended("read", "missing")
	unknowns := slices.Repeat(then{ended("create", "unknown"), ended("update", "unknown"), ended("delete", "unknown")}, 15)
	cases := []struct {
		name       string
		legal      bool
		operations then
	}{
		{"a fresh read", true, then{done("update", 2, 11), done("read", 2, 11)}},
		{"a stale read", false, then{done("update", 2, 11), done("read", 1, 10)}},
		{"a lost write", false, then{missing}},
		{"a second creation", false, then{done("create", 2, 11)}},
		{"a revision that goes back", false, then{done("update", 2, 9)}},
		{"two winners", false, then{done("update", 2, 11).expecting(10), done("update", 3, 12).expecting(10)}},
		{"a conflict without a cause", false, then{ended("update", "conflict").expecting(10)}},
		{"a conflict with an unknown write", true, then{ended("update", "unknown"), ended("update", "conflict").expecting(10)}},
		{"the deletion of another value", false, then{done("delete", 2, 11)}},
		{"a list that is older than its item", false, then{done("read", 1, 10).listedAt(9)}},
		{"a write below a list", false, then{done("read", 1, 10).listedAt(20), done("update", 2, 15)}},
		{"an unknown delete that never happens", true, then{ended("delete", "unknown"), done("read", 1, 10)}},
		{"an unknown delete that happens late", true, then{ended("delete", "unknown"), done("read", 1, 10), missing}},
		{"an unknown delete that is undone", false, then{ended("delete", "unknown"), missing, done("read", 1, 10)}},
		{"an unknown delete that happens twice", false, then{ended("delete", "unknown"), missing, done("create", 2, 12), missing}},
		{"two unknown deletes", true, then{ended("delete", "unknown"), ended("delete", "unknown"), missing, done("create", 2, 12), missing}},
		{"an unknown delete of another revision", false, then{ended("delete", "unknown").expecting(9), missing}},
		{"a stale read after many unknown writes", false, append(unknowns, done("update", 2, 99), done("read", 1, 10))},
	}
	for _, c := range cases {
		operations := append(then{done("create", 1, 10)}, c.operations...)
		for i := range operations {
			operations[i].Call, operations[i].Return = int64(2*i), int64(2*i+1)
		}
		if legal := porcupine.CheckOperations(model, history(operations)); legal != c.legal {
			t.Errorf("%s: linearizable is %v", c.name, legal)
		}
	}
}
