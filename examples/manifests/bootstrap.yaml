# What `coracle bootstrap serve` may do. Run it on each control-plane machine, where the authority's key is.
apiVersion: v1
kind: ServiceAccount
metadata: {name: coracle-bootstrap, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: coracle-bootstrap}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: coracle-bootstrap}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coracle-bootstrap}
subjects: [{kind: ServiceAccount, name: coracle-bootstrap, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: coracle-bootstrap, namespace: kube-system}
rules:
  # Tokens and enrolments, which are read by name and marked when they are used.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, patch]
  # Its published addresses, and a record of each node that has joined.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [coracle-bootstrap]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: coracle-bootstrap, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: coracle-bootstrap}
subjects: [{kind: ServiceAccount, name: coracle-bootstrap, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: coracle-bootstrap, namespace: default}
rules:
  # The control plane's addresses.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: coracle-bootstrap, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: coracle-bootstrap}
subjects: [{kind: ServiceAccount, name: coracle-bootstrap, namespace: kube-system}]
