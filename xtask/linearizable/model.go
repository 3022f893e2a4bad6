package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/anishathalye/porcupine"
)

// An operation is one request about one key, and its answer.
type operation struct {
	Client       int
	Call, Return int64
	// Verb is create, update, delete or read.
	Verb string
	// Expected is the resourceVersion that an update or a delete requires, or 0.
	Expected uint64
	// Outcome is done, missing, conflict or unknown. Nobody ever saw what an unknown write wrote.
	Outcome string
	// Write names the value that was written, read or deleted.
	Write uint64
	// Revision is that of the change, or of the value that was read. It is 0 if nobody learned it.
	Revision uint64
	// ListedAt is the revision of the list that a read was part of, or 0.
	ListedAt uint64

	// turn counts the earlier unknown writes that are just like this one.
	turn int
}

type state struct {
	present bool
	// Each is 0 if nobody saw it.
	write, revision uint64
	// The store has reached this revision.
	floor uint64
	// How many unknown writes without a precondition have taken effect, by verb.
	turns [3]int
	ended bool
}

var writeVerbs = []string{"create", "update", "delete"}

var model = porcupine.Model{
	Init: func() any { return state{} },
	Step: func(before, input, _ any) (bool, any) {
		after := before.(state)
		legal := after.step(input.(operation))
		return legal, after
	},
	DescribeOperation: func(input, _ any) string {
		op := input.(operation)
		return fmt.Sprintf("%s(if %d): %s, write %d at %d", op.Verb, op.Expected, op.Outcome, op.Write, op.Revision)
	},
	DescribeState: func(current any) string { return fmt.Sprintf("%+v", current) },
}

func (s *state) step(op operation) bool {
	switch {
	case op.Verb == "end":
		s.ended = true
		return true
	case op.Outcome == "unknown":
		return s.ended || s.takeTurn(op) && s.answer(op) == "done" && s.change(op)
	case op.Outcome != s.answer(op):
		return false
	case op.Verb == "read":
		return s.read(op)
	case op.Outcome != "done":
		return true
	default:
		return (op.Verb != "delete" || op.Write == s.write) && s.change(op)
	}
}

// answer is the outcome that op must have now.
func (s *state) answer(op operation) string {
	switch {
	case op.Verb == "create" && s.present:
		return "conflict"
	case op.Verb == "create":
		return "done"
	case !s.present:
		return "missing"
	case op.Expected != 0 && op.Expected != s.revision:
		return "conflict"
	default:
		return "done"
	}
}

func (s *state) read(op operation) bool {
	if op.ListedAt != 0 {
		if op.ListedAt < s.revision {
			return false
		}
		s.floor = max(s.floor, op.ListedAt)
	}
	return !s.present || op.Write == s.write && op.Revision == s.revision
}

func (s *state) change(op operation) bool {
	if op.Revision != 0 && op.Revision <= s.floor {
		return false
	}
	s.floor = max(s.floor, op.Revision)
	s.present, s.write, s.revision = op.Verb != "delete", op.Write, op.Revision
	return true
}

// takeTurn keeps the search small. Unknown writes that differ only in when they began can stand in for each other, so
// it is enough to try them in that order.
func (s *state) takeTurn(op operation) bool {
	if op.Expected != 0 {
		// The first to take effect spoils the precondition of the rest.
		return op.turn == 0
	}
	taken := &s.turns[slices.Index(writeVerbs, op.Verb)]
	*taken++
	return op.turn == *taken-1
}

// history leaves each unknown write open until after a last operation, "end". Before that it can be placed only where
// it takes effect, and to place it later is to say that it never did.
func history(operations []operation) []porcupine.Operation {
	slices.SortFunc(operations, func(a, b operation) int { return cmp.Compare(a.Call, b.Call) })
	var last int64
	for _, op := range operations {
		last = max(last, op.Return)
	}
	events := []porcupine.Operation{{Input: operation{Verb: "end"}, Call: last + 1, Return: last + 2}}
	alike := map[operation]int{}
	for _, op := range operations {
		if op.Outcome == "unknown" {
			kind := operation{Verb: op.Verb, Expected: op.Expected}
			op.turn, op.Return = alike[kind], last+3
			alike[kind]++
		}
		events = append(events, porcupine.Operation{ClientId: op.Client, Input: op, Call: op.Call, Return: op.Return})
	}
	return events
}
