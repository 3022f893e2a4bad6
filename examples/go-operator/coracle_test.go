package main

// These tests need what only Coracle has, and are skipped on a real etcd and kube-apiserver.

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// startCoracle also returns a client for the test controls.
func startCoracle(t *testing.T) (cluster, rest.Interface) {
	t.Helper()
	c := startCluster(t)
	controls := discovery.NewDiscoveryClientForConfigOrDie(c.config).RESTClient()
	err := controls.Get().AbsPath("/coracle/v1/clock").Do(t.Context()).Error()
	if apierrors.IsNotFound(err) {
		t.Skip("needs KUBEBUILDER_ASSETS=$(coracle envtest)")
	}
	must(t, err)
	return c, controls
}

func TestTheConfigMapIsCollectedWithItsNotice(t *testing.T) {
	t.Setenv("CORACLE_CONTROLLERS", "deletion")
	c, _ := startCoracle(t)
	must(t, c.Create(t.Context(), newNotice("Soup")))
	must(t, c.Delete(t.Context(), c.awaitPublished(t, "Soup")))

	eventually(t, func() error {
		if err := c.Get(t.Context(), lunch, &corev1.ConfigMap{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("getting the ConfigMap gave %v, want NotFound", err)
		}
		return nil
	})
}

func TestAFailedCreateIsRetried(t *testing.T) {
	c, controls := startCoracle(t)
	fault := `{"action": "error", "code": 503, "verb": "create", "resource": "configmaps", "name": "lunch", "times": 2}`
	must(t, controls.Post().AbsPath("/coracle/v1/faults").Body([]byte(fault)).Do(t.Context()).Error())

	must(t, c.Create(t.Context(), newNotice("Soup")))
	c.awaitPublished(t, "Soup")

	body, err := controls.Get().AbsPath("/coracle/v1/requests").
		Param("verb", "create").Param("resource", "configmaps").Param("name", "lunch").DoRaw(t.Context())
	must(t, err)
	type request struct{ Code int }
	var record struct{ Items []request }
	must(t, json.Unmarshal(body, &record))
	// More may follow: until its cache has the ConfigMap, the operator tries again and is told that it exists.
	want := []request{{503}, {503}, {201}}
	if len(record.Items) < len(want) || !slices.Equal(record.Items[:len(want)], want) {
		t.Errorf("the creates were answered with %v, want %v first", record.Items, want)
	}
}
