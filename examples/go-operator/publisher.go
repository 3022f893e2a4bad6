package main

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "coracle.invalid/go-operator/api/v1"
)

// publisher keeps a ConfigMap for each Notice. It never deletes one: the garbage collector does.
type publisher struct {
	client.Client
}

func (p publisher) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	notice := &v1.Notice{}
	if err := p.Get(ctx, request.NamespacedName, notice); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !notice.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, nil
	}

	page := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: notice.Namespace, Name: notice.Name}}
	_, err := ctrl.CreateOrUpdate(ctx, p, page, func() error {
		page.Data = map[string]string{"title": notice.Spec.Title, "text": strings.Join(notice.Spec.Lines, "\n")}
		return ctrl.SetControllerReference(notice, page, p.Scheme())
	})
	if err != nil {
		return ctrl.Result{}, fmt.Errorf("publishing: %w", err)
	}

	if notice.Status.PublishedGeneration == notice.Generation {
		return ctrl.Result{}, nil
	}
	notice.Status.PublishedGeneration = notice.Generation
	return ctrl.Result{}, p.Status().Update(ctx, notice)
}
