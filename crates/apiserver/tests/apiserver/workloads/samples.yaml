# The spec of a small valid object of each kind, and the root of its API.
pods:
  path: /api/v1
  spec: &pod {serviceAccountName: app, automountServiceAccountToken: false, containers: [{name: app, image: "app:1"}]}
replicationcontrollers:
  path: /api/v1
  spec: {template: &template {metadata: {labels: {app: a}}, spec: *pod}}
replicasets:
  path: /apis/apps/v1
  spec: &set {selector: {matchLabels: {app: a}}, template: *template}
deployments: {path: /apis/apps/v1, spec: *set}
statefulsets: {path: /apis/apps/v1, spec: *set}
daemonsets: {path: /apis/apps/v1, spec: *set}
jobs:
  path: /apis/batch/v1
  spec: &job {managedBy: example.com/queue, template: {spec: {restartPolicy: Never, containers: [{name: app, image: "app:1"}]}}}
cronjobs:
  path: /apis/batch/v1
  spec: {schedule: "0 0 1 1 *", jobTemplate: {spec: *job}}
horizontalpodautoscalers:
  path: /apis/autoscaling/v2
  spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
poddisruptionbudgets: {path: /apis/policy/v1, spec: {}}
