# The collector in place of the stock one, which kube-controller-manager's --controllers=*,-garbagecollector turns off.
# Set the image to one of your own that holds the coracle binary.
apiVersion: v1
kind: ServiceAccount
metadata: {name: coracle-gc, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: coracle-gc}
rules:
  # Any kind can own or be owned. Where OwnerReferencesPermissionEnforcement is on, changing a reference needs update.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch, patch, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: coracle-gc}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coracle-gc}
subjects: [{kind: ServiceAccount, name: coracle-gc, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: coracle-gc-lease, namespace: kube-system}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: coracle-gc-lease, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: coracle-gc-lease}
subjects: [{kind: ServiceAccount, name: coracle-gc, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coracle-gc, namespace: kube-system}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: coracle-gc}
  template:
    metadata:
      labels: {app.kubernetes.io/name: coracle-gc}
    spec:
      serviceAccountName: coracle-gc
      priorityClassName: system-cluster-critical
      containers:
        - name: gc
          image: coracle:0.1.0
          command: [coracle, gc, "--health-listen=0.0.0.0:8080"]
          ports: [{name: metrics, containerPort: 8080}]
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile: {type: RuntimeDefault}
