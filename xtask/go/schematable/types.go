package main

import (
	"log"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	admission "k8s.io/api/admission/v1"
	discovery "k8s.io/api/apidiscovery/v2"
	extensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	registration "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

// Structs with a wire form of their own, which the Rust codecs know by these words.
var scalars = map[string]string{
	"io.k8s.apimachinery.pkg.apis.meta.v1.Time":                     "time",
	"io.k8s.apimachinery.pkg.apis.meta.v1.MicroTime":                "microtime",
	"io.k8s.apimachinery.pkg.apis.meta.v1.FieldsV1":                 "fields",
	"io.k8s.apimachinery.pkg.api.resource.Quantity":                 "quantity",
	"io.k8s.apimachinery.pkg.util.intstr.IntOrString":               "intorstring",
	"io.k8s.apimachinery.pkg.runtime.RawExtension":                  "embedded",
	"io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1.JSON": "json",
}

var jsonMarshaler = reflect.TypeFor[interface{ MarshalJSON() ([]byte, error) }]()

type property struct {
	Default              any       `json:"default"`
	Enum                 any       `json:"enum"`
	Items                *property `json:"items"`
	AdditionalProperties *property `json:"additionalProperties"`
	ListType             string    `json:"x-kubernetes-list-type"`
	ListKeys             []string  `json:"x-kubernetes-list-map-keys"`
	MapType              string    `json:"x-kubernetes-map-type"`
}

type definition struct {
	Properties map[string]property `json:"properties"`
	Required   []string            `json:"required"`
	MapType    string              `json:"x-kubernetes-map-type"`
	Unions     any                 `json:"x-kubernetes-unions"`
}

type typeTable struct {
	published map[string]definition
	blocks    map[string]string
}

func newTypeTable(documents string) *typeTable {
	table := &typeTable{published: map[string]definition{}, blocks: map[string]string{}}
	files, err := filepath.Glob(filepath.Join(documents, "*.openapi"))
	must(err)
	for _, file := range files {
		var document struct {
			Components struct{ Schemas map[string]definition }
		}
		readJSON(file, &document)
		maps.Copy(table.published, document.Components.Schemas)
	}
	return table
}

// addKinds describes every kind of the served versions, and returns the table that names their types.
func (t *typeTable) addKinds(served map[schema.GroupVersion]bool) string {
	must(admission.AddToScheme(scheme.Scheme))
	must(discovery.AddToScheme(scheme.Scheme))
	must(extensions.AddToScheme(scheme.Scheme))
	must(registration.AddToScheme(scheme.Scheme))
	scheme.Scheme.AddKnownTypes(meta.SchemeGroupVersion, &meta.PartialObjectMetadata{}, &meta.PartialObjectMetadataList{})
	unserved := []schema.GroupVersion{admission.SchemeGroupVersion, discovery.SchemeGroupVersion, meta.SchemeGroupVersion}

	var rows []string
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		wanted := served[kind.GroupVersion()] || slices.Contains(unserved, kind.GroupVersion())
		// Options and watch events are registered in every group; once is enough.
		repeated := kind.Group != "" && kind.Group != meta.GroupName && strings.HasSuffix(goType.PkgPath(), "/meta/v1")
		if wanted && !repeated {
			rows = append(rows, line{kind.GroupVersion().String(), kind.Kind, t.shape(goType)}.String())
		}
	}
	slices.Sort(rows)
	return strings.Join(rows, "")
}

func (t *typeTable) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t.blocks)) {
		text.WriteString(t.blocks[name])
	}
	return text.String()
}

// openAPIName turns k8s.io/api/core/v1.Pod into io.k8s.api.core.v1.Pod.
func openAPIName(goType reflect.Type) string {
	path := strings.Replace(goType.PkgPath(), "k8s.io", "io.k8s", 1)
	return strings.ReplaceAll(path, "/", ".") + "." + goType.Name()
}

func (t *typeTable) shape(goType reflect.Type) string {
	switch goType.Kind() {
	case reflect.String, reflect.Bool, reflect.Int32, reflect.Int64, reflect.Float64:
		return goType.Kind().String()
	case reflect.Map:
		return "{}" + t.shape(goType.Elem())
	case reflect.Slice:
		if goType.Elem().Kind() == reflect.Uint8 {
			return "bytes"
		}
		if _, isMessage := goType.MethodByName("Marshal"); isMessage {
			return "()" + t.shape(goType.Elem())
		}
		return "[]" + t.shape(goType.Elem())
	case reflect.Struct:
		name := openAPIName(goType)
		if word, ok := scalars[name]; ok {
			return word
		}
		if _, seen := t.blocks[name]; !seen {
			t.blocks[name] = "" // Types can contain themselves.
			t.blocks[name] = t.describe(name, goType)
		}
		return name
	}
	log.Fatalf("no shape for %v", goType)
	return ""
}

func (t *typeTable) describe(name string, goType reflect.Type) string {
	published := t.published[name]
	union := goType.Implements(jsonMarshaler)
	if union && !strings.HasPrefix(goType.Name(), "JSONSchemaPropsOr") {
		log.Fatalf("%s has a JSON form that the codecs do not know", name)
	}
	header := line{name}
	var body strings.Builder
	for _, field := range reflect.VisibleFields(goType) {
		if len(field.Index) > 1 {
			continue
		}
		if field.Type == reflect.TypeFor[meta.TypeMeta]() {
			header.flag("typed", true)
		} else if row := t.field(field, published); row != nil {
			body.WriteString(" " + row.String())
		}
	}
	header.flag("union", union)
	header.list("map", published.MapType)
	header.json("unions", published.Unions)
	return header.String() + body.String()
}

func (t *typeTable) field(field reflect.StructField, published definition) line {
	options := strings.Split(field.Tag.Get("json"), ",")
	name := options[0]
	inline := name == "" && field.Anonymous
	if name == "" {
		name = field.Name
	}
	facts, exists := published.Properties[name]
	if !inline && !exists && published.Properties != nil {
		return nil
	}
	protobuf := strings.Split(field.Tag.Get("protobuf"), ",")
	if len(protobuf) < 2 {
		log.Fatalf("%s has no protobuf number", field.Name)
	}
	goType := field.Type
	pointer := goType.Kind() == reflect.Pointer
	if pointer {
		goType = goType.Elem()
	}
	// A struct that is only ever inlined is published as part of the one that holds it.
	if _, own := t.published[openAPIName(goType)]; inline && !own {
		t.published[openAPIName(goType)] = definition{Properties: published.Properties, Required: published.Required}
	}
	row := line{name, protobuf[1], t.shape(goType)}
	row.flag("inline", inline)
	row.flag("pointer", pointer)
	row.flag("omitempty", slices.Contains(options[1:], "omitempty"))
	row.flag("omitzero", slices.Contains(options[1:], "omitzero"))
	row.flag("required", slices.Contains(published.Required, name))
	row.list("patch", field.Tag.Get("patchStrategy"))
	row.list("key", field.Tag.Get("patchMergeKey"))
	row.list("list", facts.ListType)
	row.list("keys", facts.ListKeys...)
	row.list("map", facts.MapType)
	row.json("default", facts.Default)
	for _, holder := range []*property{&facts, facts.Items, facts.AdditionalProperties} {
		if holder != nil {
			row.json("enum", holder.Enum)
		}
	}
	return row
}
