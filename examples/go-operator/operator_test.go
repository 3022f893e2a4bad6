package main

// These tests pass on a real etcd and kube-apiserver too.

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "coracle.invalid/go-operator/api/v1"
	"coracle.invalid/go-operator/api/v1alpha1"
)

var lunch = client.ObjectKey{Namespace: "default", Name: "lunch"}

func newNotice(lines ...string) *v1.Notice {
	return &v1.Notice{
		ObjectMeta: metav1.ObjectMeta{Namespace: lunch.Namespace, Name: lunch.Name},
		Spec:       v1.NoticeSpec{Lines: lines},
	}
}

// awaitPublished waits until the ConfigMap has this text and the Notice says so, and returns the Notice.
func (c cluster) awaitPublished(t *testing.T, text string) *v1.Notice {
	t.Helper()
	notice, page := &v1.Notice{}, &corev1.ConfigMap{}
	eventually(t, func() error {
		if err := c.Get(t.Context(), lunch, page); err != nil {
			return err
		}
		must(t, c.Get(t.Context(), lunch, notice))
		if page.Data["text"] != text || notice.Status.PublishedGeneration != notice.Generation {
			return fmt.Errorf("generation %d has status %+v and data %q", notice.Generation, notice.Status, page.Data)
		}
		return nil
	})
	return notice
}

func TestTheConfigMapFollowsTheNotice(t *testing.T) {
	c := startCluster(t)
	must(t, c.Create(t.Context(), newNotice("Soup", "Bread")))
	notice := c.awaitPublished(t, "Soup\nBread")

	notice.Spec.Lines = []string{"Pie"}
	must(t, c.Update(t.Context(), notice))
	c.awaitPublished(t, "Pie")

	page := &corev1.ConfigMap{}
	must(t, c.Get(t.Context(), lunch, page))
	must(t, c.Delete(t.Context(), page))
	c.awaitPublished(t, "Pie")
}

func TestTheOlderVersionIsConvertedAndAdmitted(t *testing.T) {
	c := startCluster(t)
	older := &v1alpha1.Notice{ObjectMeta: newNotice().ObjectMeta, Spec: v1alpha1.NoticeSpec{Body: "Soup\nBread"}}
	must(t, c.Create(t.Context(), older))
	notice := c.awaitPublished(t, "Soup\nBread")
	if notice.Spec.Title != "lunch" || !slices.Equal(notice.Spec.Lines, []string{"Soup", "Bread"}) {
		t.Errorf("as v1, the spec is %q", notice.Spec)
	}

	notice.Spec.Lines = append(notice.Spec.Lines, "Pie")
	must(t, c.Update(t.Context(), notice))
	must(t, c.Get(t.Context(), lunch, older))
	if want := (v1alpha1.NoticeSpec{Title: "lunch", Body: "Soup\nBread\nPie"}); older.Spec != want {
		t.Errorf("as v1alpha1, the spec is %q, want %q", older.Spec, want)
	}
}

func TestALineBreakIsRefused(t *testing.T) {
	c := startCluster(t)
	err := c.Create(t.Context(), newNotice("Soup", "Bread\nPie"))
	if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "spec.lines[1]") {
		t.Errorf("got %v, want spec.lines[1] to be invalid", err)
	}
}
