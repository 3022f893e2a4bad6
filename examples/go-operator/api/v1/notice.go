// Package v1 is the version of Notice that is stored, and that the operator works with.
package v1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AddToScheme registers this version's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Notice{}, &NoticeList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// A Notice is a short text that is published as a ConfigMap of the same name.
type Notice struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   NoticeSpec   `json:"spec"`
	Status NoticeStatus `json:"status,omitzero"`
}

// NoticeSpec is what to publish.
type NoticeSpec struct {
	// Title defaults to the Notice's name.
	Title string `json:"title,omitempty"`
	// Lines hold no line breaks, so that they survive conversion to v1alpha1 and back.
	Lines []string `json:"lines"`
}

// NoticeStatus is what has been published.
type NoticeStatus struct {
	// PublishedGeneration is the generation that the ConfigMap shows.
	PublishedGeneration int64 `json:"publishedGeneration,omitempty"`
}

// Hub marks the version that the others convert to and from.
func (*Notice) Hub() {}

// DeepCopyObject implements runtime.Object.
func (n *Notice) DeepCopyObject() runtime.Object {
	out := *n
	n.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Lines = slices.Clone(n.Spec.Lines)
	return &out
}

// NoticeList is the answer to a list request.
type NoticeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Notice `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (l *NoticeList) DeepCopyObject() runtime.Object {
	out := *l
	l.ListMeta.DeepCopyInto(&out.ListMeta)
	out.Items = slices.Clone(l.Items)
	for i := range l.Items {
		out.Items[i] = *l.Items[i].DeepCopyObject().(*Notice)
	}
	return &out
}
