// Stopwatch times envtest for `cargo xtask bench envtest`.
//
// It prints the seconds that Start took, waits for the end of its input, and prints the seconds that Stop took.
// So the pair, which has process groups of its own, is stopped even if the benchmark dies.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

func main() {
	// Unlike ignored signals, handled ones are not passed on to the pair.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGPIPE)

	env := &envtest.Environment{}
	err := timed(func() error {
		_, err := env.Start()
		return err
	})
	if err != nil {
		log.Fatal(errors.Join(err, env.Stop()))
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	if err := errors.Join(err, timed(env.Stop)); err != nil {
		log.Fatal(err)
	}
}

func timed(work func() error) error {
	started := time.Now()
	if err := work(); err != nil {
		return err
	}
	fmt.Println(time.Since(started).Seconds())
	return nil
}
