// Package v1alpha1 is the older version of Notice, whose text is one string.
package v1alpha1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v1 "coracle.invalid/go-operator/api/v1"
)

// AddToScheme registers this version's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: "example.com", Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &Notice{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// A Notice is a short text that is published as a ConfigMap of the same name.
type Notice struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   NoticeSpec      `json:"spec"`
	Status v1.NoticeStatus `json:"status,omitzero"`
}

// NoticeSpec is what to publish.
type NoticeSpec struct {
	Title string `json:"title,omitempty"`
	Body  string `json:"body"`
}

// ConvertTo implements conversion.Convertible.
func (n *Notice) ConvertTo(hub conversion.Hub) error {
	to := hub.(*v1.Notice)
	to.ObjectMeta, to.Status = n.ObjectMeta, n.Status
	to.Spec = v1.NoticeSpec{Title: n.Spec.Title, Lines: strings.Split(n.Spec.Body, "\n")}
	return nil
}

// ConvertFrom implements conversion.Convertible.
func (n *Notice) ConvertFrom(hub conversion.Hub) error {
	from := hub.(*v1.Notice)
	n.ObjectMeta, n.Status = from.ObjectMeta, from.Status
	n.Spec = NoticeSpec{Title: from.Spec.Title, Body: strings.Join(from.Spec.Lines, "\n")}
	return nil
}

// DeepCopyObject implements runtime.Object.
func (n *Notice) DeepCopyObject() runtime.Object {
	out := *n
	n.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	return &out
}
