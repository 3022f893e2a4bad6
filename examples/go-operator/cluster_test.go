package main

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/testr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func TestMain(m *testing.M) {
	// Each operator logs to its own test instead.
	ctrl.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// A cluster belongs to one test. Its client has no cache.
type cluster struct {
	client.Client
	config *rest.Config
}

// startCluster starts a control plane and the operator, and stops both when the test ends.
func startCluster(t *testing.T) cluster {
	t.Helper()
	scheme, err := newScheme()
	must(t, err)
	env := &envtest.Environment{
		CRDInstallOptions:     envtest.CRDInstallOptions{Paths: []string{"config/crd.yaml"}, Scheme: scheme},
		WebhookInstallOptions: envtest.WebhookInstallOptions{Paths: []string{"config/webhooks.yaml"}},
	}
	// Start can fail with the programs already running.
	t.Cleanup(func() { must(t, env.Stop()) })
	admin, err := env.Start()
	must(t, err)

	serving := env.WebhookInstallOptions
	operator, err := newOperator(admin, ctrl.Options{
		Scheme:     scheme,
		Logger:     testr.New(t),
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
		WebhookServer: webhook.NewServer(webhook.Options{
			Host:    serving.LocalServingHost,
			Port:    serving.LocalServingPort,
			CertDir: serving.LocalServingCertDir,
		}),
	})
	must(t, err)
	stopped := make(chan error)
	go func() { stopped <- operator.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
	eventually(t, func() error { return operator.GetWebhookServer().StartedChecker()(nil) })

	direct, err := client.New(admin, client.Options{Scheme: scheme})
	must(t, err)
	return cluster{direct, admin}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until check returns nil, or fails the test with its last error.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	var last error
	passes := func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}
	if err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, 30*time.Second, true, passes); err != nil {
		t.Fatalf("%v: %v", err, last)
	}
}
