// Package suites pins controller-runtime, whose own tests `cargo xtask interop` builds and runs.
package suites

// Importing a package makes `go mod tidy` record what its tests need.
import (
	_ "sigs.k8s.io/controller-runtime/pkg/client"
	_ "sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	_ "sigs.k8s.io/controller-runtime/pkg/envtest"
	_ "sigs.k8s.io/controller-runtime/pkg/manager"
)
