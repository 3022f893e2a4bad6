// Command linearizable asks Porcupine whether the history of each key is linearizable.
//
// It reads a JSON object that maps keys to their operations, and prints one that maps them to Ok, Illegal or Unknown.
// Unknown means that time ran out. For each key that is not Ok it draws KEY.html in the given folder.
//
//	linearizable history.json folder
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/anishathalye/porcupine"
)

const limitPerKey = time.Minute

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(arguments []string) error {
	if len(arguments) != 2 {
		return errors.New("give a history and a folder for drawings")
	}
	text, err := os.ReadFile(arguments[0])
	if err != nil {
		return err
	}
	var keys map[string][]operation
	if err := json.Unmarshal(text, &keys); err != nil {
		return err
	}
	verdicts := map[string]porcupine.CheckResult{}
	for key, operations := range keys {
		verdict, details := porcupine.CheckOperationsVerbose(model, history(operations), limitPerKey)
		verdicts[key] = verdict
		if verdict != porcupine.Ok {
			if err := porcupine.VisualizePath(model, details, filepath.Join(arguments[1], key+".html")); err != nil {
				return err
			}
		}
	}
	return json.NewEncoder(os.Stdout).Encode(verdicts)
}
