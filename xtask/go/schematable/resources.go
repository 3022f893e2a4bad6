package main

import (
	"path/filepath"
	"strings"

	discovery "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// resourceTable lists what the reference serves, in its order of preference.
func resourceTable(documents string) (string, map[schema.GroupVersion]bool) {
	var table strings.Builder
	served := map[schema.GroupVersion]bool{}
	for _, file := range []string{"api.json", "apis.json"} {
		var groups discovery.APIGroupDiscoveryList
		readJSON(filepath.Join(documents, file), &groups)
		for _, group := range groups.Items {
			for _, version := range group.Versions {
				groupVersion := schema.GroupVersion{Group: group.Name, Version: version.Version}
				served[groupVersion] = true
				for _, resource := range version.Resources {
					writeResource(&table, groupVersion, resource)
				}
			}
		}
	}
	return table.String(), served
}

func writeResource(table *strings.Builder, at schema.GroupVersion, resource discovery.APIResourceDiscovery) {
	row := line{at.String(), resource.Resource, resource.SingularResource, resource.ResponseKind.Kind}
	row.flag("namespaced", resource.Scope == discovery.ScopeNamespace)
	row.list("verbs", resource.Verbs...)
	row.list("short", resource.ShortNames...)
	row.list("categories", resource.Categories...)
	table.WriteString(row.String())
	for _, sub := range resource.Subresources {
		row := line{sub.Subresource, sub.ResponseKind.Kind}
		row.list("verbs", sub.Verbs...)
		row.list("api", schema.GroupVersion{Group: sub.ResponseKind.Group, Version: sub.ResponseKind.Version}.String())
		table.WriteString(" " + row.String())
	}
}
