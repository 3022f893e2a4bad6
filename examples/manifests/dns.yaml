# Cluster DNS in place of kube-dns or CoreDNS.
# Set the image to one of your own that holds the coracle binary, and the Service's clusterIP to the kubelets' --cluster-dns.
apiVersion: v1
kind: ServiceAccount
metadata: {name: coracle-dns, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: coracle-dns}
rules:
  # Add pods for --pods=verified.
  - apiGroups: [""]
    resources: [namespaces, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: coracle-dns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coracle-dns}
subjects: [{kind: ServiceAccount, name: coracle-dns, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: coracle-dns-config, namespace: kube-system}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-dns]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: coracle-dns-config, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: coracle-dns-config}
subjects: [{kind: ServiceAccount, name: coracle-dns, namespace: kube-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coracle-dns, namespace: kube-system}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: coracle-dns}
  template:
    metadata:
      # The second label puts these Pods behind the Service, beside any that they are to replace.
      labels: {app.kubernetes.io/name: coracle-dns, k8s-app: kube-dns}
    spec:
      serviceAccountName: coracle-dns
      priorityClassName: system-cluster-critical
      # The node's resolv.conf, and so its upstreams. The cluster's would name this server.
      dnsPolicy: Default
      tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: coracle-dns}
      securityContext:
        # Port 53 with no capability.
        sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "53"}]
      containers:
        - name: dns
          image: coracle:0.1.0
          # Where Pods have IPv6 addresses, listen on [::], which takes IPv4 too.
          command: [coracle, dns, "--listen=0.0.0.0:53", "--health-listen=0.0.0.0:9153", "--lame-duck=5s"]
          ports:
            - {name: dns, containerPort: 53, protocol: UDP}
            - {name: dns-tcp, containerPort: 53, protocol: TCP}
            - {name: metrics, containerPort: 9153}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          resources:
            requests: {cpu: 50m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: kube-dns
  namespace: kube-system
  labels: {k8s-app: kube-dns}
spec:
  clusterIP: 10.96.0.10
  selector: {k8s-app: kube-dns}
  ports:
    - {name: dns, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, protocol: TCP}
    - {name: metrics, port: 9153}
