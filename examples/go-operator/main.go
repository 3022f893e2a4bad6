// An operator that publishes each Notice as a ConfigMap. Its tests are an ordinary envtest suite:
//
//	KUBEBUILDER_ASSETS=$(coracle envtest) go test ./...
package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	v1 "coracle.invalid/go-operator/api/v1"
	"coracle.invalid/go-operator/api/v1alpha1"
)

func main() {
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() error {
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	scheme, err := newScheme()
	if err != nil {
		return err
	}
	operator, err := newOperator(config, ctrl.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	return operator.Start(ctrl.SetupSignalHandler())
}

func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(corev1.AddToScheme(scheme), v1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme))
}

func newOperator(config *rest.Config, options ctrl.Options) (ctrl.Manager, error) {
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return nil, err
	}
	// This also serves conversion, because the scheme has a convertible version.
	webhooks := ctrl.NewWebhookManagedBy(manager, &v1.Notice{}).WithDefaulter(rules{}).WithValidator(rules{})
	controller := ctrl.NewControllerManagedBy(manager).For(&v1.Notice{}).Owns(&corev1.ConfigMap{})
	return manager, errors.Join(webhooks.Complete(), controller.Complete(publisher{manager.GetClient()}))
}
