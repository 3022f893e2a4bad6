# What the generator cannot tell from the schema. Nothing here decides a verdict: the reference does.
#
# `Type` lists outlines: small valid forms of that struct. Required fields that an outline lacks are added.
# `Type.field`, or a bare `field` for every type, lists values for the field or for its items.
# `group.version.Type` tells two types of one name apart. `~` stands for a generated value, and `#` for a number.
# `$namespace` is the namespace of the run.
# No address here is dialled: the kinds that would make a server do so are only ever sent as dry runs.

# Fields that mean the same everywhere

apiGroup: [example.com]
apiVersion: [v1, example.com/v1]
kind: [Widget]
namespace: [default, "space-#"]
uid: ["0b1f3c52-6a55-4c7e-9d1e-0000000000#"]
resourceVersion: ["1#"]
port: [80, 443, 8080]
ip: ["192.0.2.#", "2001:db8::#"]
hostIP: [127.0.0.1, "::1"]
path: ["/some/path-#"]
fsType: [ext4, xfs]
mode: [256, 420, 511]
defaultMode: [256, 420, 511]
driver: [driver.example.com]
driverName: [driver.example.com]
topologyKey: [kubernetes.io/hostname, "example.com/zone-#"]
signerName: [example.com/signer, kubernetes.io/kube-apiserver-client]
appProtocol: [http, kubernetes.io/h2c]
expirationSeconds: [600, 3600]
verbs: [[get], [get, list, watch], ["*"]]
apiGroups: [[""], [apps, batch], ["*"]]
apiVersions: [[v1], ["*"]]
resources: [[pods], [pods/log, secrets], ["*"]]
nonResourceURLs: [[/healthz], [/api/*], ["*"]]

# Metadata and selectors

ObjectMeta.generateName: [item-]
ObjectMeta.labels: [{app: web, tier: "t#"}, {app: web, example.com/empty: ""}]
ObjectMeta.annotations:
  - {example.com/note: "any text #"}
  - {Example.com/Mixed: ""}
  - {controller.kubernetes.io/pod-deletion-cost: "#"}
  - {kubernetes.io/ingress.class: web}
  - {service.kubernetes.io/topology-mode: Auto}
  - {volume.beta.kubernetes.io/storage-class: fast}
ObjectMeta.finalizers: ["example.com/hold-#", [orphan], [foregroundDeletion]]
ManagedFieldsEntry: [{manager: "tool-#", operation: ~, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: ~}]
ManagedFieldsEntry.operation: [Apply, Update]
ManagedFieldsEntry.fieldsType: [FieldsV1]
LabelSelector: [{matchLabels: ~}, {matchLabels: ~}, {matchExpressions: ~}, {}]
LabelSelector.matchLabels: [{app: web}]
LabelSelectorRequirement: &requirements
  - {key: app, operator: In, values: [web, api]}
  - {operator: NotIn, values: ~}
  - {key: app, operator: Exists}
  - {operator: DoesNotExist}
LabelSelectorRequirement.operator: [In, NotIn, Exists, DoesNotExist]
NodeSelectorTerm: [{matchExpressions: ~}, {matchFields: ~}]
NodeSelectorTerm.matchFields: [{key: metadata.name, operator: In, values: ["node-#"]}]
NodeSelectorRequirement: [{operator: In, values: ~}, {operator: Exists}, {operator: Gt, values: ["#"]}]
Condition.status: ["True", "False", Unknown]

# Pods

PodSpec:
  - {containers: [~]}
  - {containers: [~]}
  - volumes: [{name: data, emptyDir: {}}, {name: disk, persistentVolumeClaim: ~}]
    resourceClaims: [{name: gpu, resourceClaimName: gpu}]
    containers: [{name: main, image: ~, volumeMounts: [{name: data}], resources: {claims: [{name: gpu}]}}]
  - volumes: [{name: data, configMap: ~}, {name: disk, ephemeral: ~}]
    containers: [{name: main, image: ~, volumeDevices: [{name: disk}], ports: ~}]
  - containers: [{name: main, image: ~}]
    initContainers: [{image: ~}, {image: ~, restartPolicy: Always}]
  - {containers: [{name: main, image: ~, ports: [{containerPort: 80}]}], hostNetwork: true}
  - {containers: [{name: main, image: ~, securityContext: {procMount: Unmasked}}], hostUsers: false}
  - {containers: [~], dnsPolicy: None, dnsConfig: {nameservers: ~}}
  - {containers: [~], os: ~}
  - {containers: [~], hostNetwork: true, securityContext: {windowsOptions: {hostProcess: true}}}
PodSpec.priority: [0, 1000]
PodSpec.priorityClassName: [system-cluster-critical, system-node-critical]
PodSpec.resources: [{limits: {cpu: "4", memory: 4Gi}}, {requests: {cpu: "2"}}]
PodOS.name: [linux, windows]
PodResourceClaim: [{resourceClaimName: ~}, {resourceClaimTemplateName: ~}]
PodDNSConfig.nameservers: ["192.0.2.#"]
PodDNSConfig.searches: ["zone-#.example.com"]
PodDNSConfigOption: [{name: ndots}]
PodSecurityContext.seLinuxChangePolicy: [Recursive, MountOption]
Sysctl.name: [kernel.shm_rmid_forced, net.ipv4.ip_local_port_range, net/core/somaxconn]
Toleration:
  - {key: ~, operator: Equal, value: ~}
  - {operator: Exists}
  - {key: ~, effect: NoExecute, tolerationSeconds: ~}
  - {key: node.kubernetes.io/not-ready, operator: Exists}
PodAffinityTerm: [{labelSelector: ~}, {}]
TopologySpreadConstraint: [{labelSelector: ~}, {whenUnsatisfiable: DoNotSchedule, minDomains: ~}]
Container: [{image: ~}]
image: [nginx, "nginx:1.#", "nginx:latest", "registry.example.com:5000/team/app:v#"]
EphemeralContainer: [{name: ~, image: ~}]
EphemeralContainer.imagePullPolicy: [Always, Never]
EphemeralContainer.terminationMessagePolicy: [File, FallbackToLogsOnError]
EphemeralContainer.targetContainerName: [main]
Container.restartPolicy: [Always]
ContainerPort.containerPort: [80, 443, 8080, 9090]
ContainerPort.hostPort: [80, 8080]
ContainerResizePolicy.resourceName: [cpu, memory]
ContainerResizePolicy.restartPolicy: [NotRequired, RestartContainer]
ContainerRestartRule: [{action: Restart, exitCodes: {operator: In, values: ~}}]
ResourceRequirements.limits:
  - {cpu: "2", memory: 2Gi}
  - {cpu: 1.5}
  - {ephemeral-storage: 1Gi}
  - {example.com/gpu: 1}
  - {hugepages-2Mi: 4Mi, memory: 2Gi}
core.v1.ResourceClaim.name: [gpu]
EnvVar: [{value: ~}, {valueFrom: ~}]
EnvVar.name: ["VAR_#", "my.var-#"]
EnvVarSource: [{fieldRef: ~}, {resourceFieldRef: ~}, {configMapKeyRef: ~}, {secretKeyRef: ~}]
EnvFromSource: [{configMapRef: ~}, {secretRef: ~}]
ConfigMapEnvSource: &named [{name: ~}]
SecretEnvSource: *named
ConfigMapKeySelector: *named
SecretKeySelector: *named
LocalObjectReference: *named
ObjectFieldSelector.apiVersion: [v1]
ObjectFieldSelector.fieldPath:
  [metadata.name, metadata.uid, "metadata.labels['app']", metadata.labels, spec.nodeName, status.podIPs]
ResourceFieldSelector: [{containerName: main}]
ResourceFieldSelector.resource: [limits.cpu, requests.memory, limits.ephemeral-storage, requests.hugepages-2Mi]
ResourceFieldSelector.divisor: ["1", 1m, 1Mi]
FileKeySelector: [{volumeName: data, path: env.txt}]
VolumeMount: [{}, {readOnly: true, recursiveReadOnly: ~}]
VolumeMount.name: [data]
VolumeMount.mountPath: ["/mnt/#"]
VolumeMount.recursiveReadOnly: [Disabled, IfPossible, Enabled]
VolumeDevice.name: [disk]
VolumeDevice.devicePath: ["/dev/block#"]
Probe: [{exec: ~}, {httpGet: ~}, {tcpSocket: ~}, {grpc: ~}]
Probe.successThreshold: [1, 1, 2]
LifecycleHandler: [{exec: ~}, {httpGet: ~}, {tcpSocket: ~}, {sleep: ~}]
ExecAction: [{command: ~}]
HTTPGetAction.port: [8080, http]
TCPSocketAction.port: [8080, http]
Capabilities.add: [NET_ADMIN, CAP_SYS_ADMIN]
Capabilities.drop: [ALL]
SeccompProfile: &profiles [{type: RuntimeDefault}, {type: Unconfined}, {type: Localhost, localhostProfile: ~}]
AppArmorProfile: *profiles
WindowsSecurityContextOptions.runAsUserName: [ContainerUser, 'NT AUTHORITY\SYSTEM']

# Volumes

EmptyDirVolumeSource.medium: [Memory, HugePages]
SecretVolumeSource: [{secretName: ~}]
ConfigMapVolumeSource: *named
SecretProjection: *named
ConfigMapProjection: *named
KeyToPath.path: &relative ["dir/file-#"]
DownwardAPIVolumeFile.path: *relative
ServiceAccountTokenProjection.path: *relative
ClusterTrustBundleProjection.path: *relative
DownwardAPIVolumeFile: [{fieldRef: ~}, {resourceFieldRef: ~}]
EphemeralVolumeSource: [{volumeClaimTemplate: ~}]
ImageVolumeSource: [{reference: "tools:#"}]
iqn: ["iqn.2001-04.com.example:disk#", eui.02004567A425678D]
initiatorName: ["iqn.2001-04.com.example:host#"]
targetPortal: ["192.0.2.#:3260"]
ISCSIVolumeSource: &iscsi [{}, {chapAuthDiscovery: true, chapAuthSession: true, secretRef: ~}]
ISCSIPersistentVolumeSource: *iscsi
FCVolumeSource: [{targetWWNs: ~, lun: ~}, {wwids: ~}]
FlockerVolumeSource: [{datasetName: ~}, {datasetUUID: ~}]
QuobyteVolumeSource.registry: ["192.0.2.#:7861"]
AzureDiskVolumeSource:
  - {diskURI: "https://disks.example.com/vhds/#.vhd"}
  - {kind: Managed, diskURI: "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/d#"}
ScaleIOVolumeSource: &volumeName [{volumeName: ~}]
ScaleIOPersistentVolumeSource: *volumeName
StorageOSVolumeSource: *volumeName
StorageOSPersistentVolumeSource: *volumeName
SecretReference: &namespaced [{name: ~, namespace: ~}]
ObjectReference: *namespaced
PersistentVolumeClaim: [{metadata: {name: "claim-#"}, spec: ~}]
PersistentVolumeClaimSpec: [{accessModes: ~, resources: {requests: ~}}]
VolumeResourceRequirements.requests: &storage [{storage: 1Gi}, {storage: 2048Mi}, {storage: 500M}]
VolumeResourceRequirements.limits: *storage
PersistentVolumeSpec.capacity: *storage
TypedLocalObjectReference: &source [{kind: PersistentVolumeClaim}, {apiGroup: ~}]
TypedObjectReference: *source
PersistentVolumeSpec:
  - {capacity: ~, accessModes: ~, awsElasticBlockStore: ~}
  - {capacity: ~, accessModes: ~, azureDisk: ~}
  - {capacity: ~, accessModes: ~, azureFile: ~}
  - {capacity: ~, accessModes: ~, cephfs: ~}
  - {capacity: ~, accessModes: ~, cinder: ~}
  - {capacity: ~, accessModes: ~, csi: ~}
  - {capacity: ~, accessModes: ~, fc: ~}
  - {capacity: ~, accessModes: ~, flexVolume: ~}
  - {capacity: ~, accessModes: ~, flocker: ~}
  - {capacity: ~, accessModes: ~, gcePersistentDisk: ~}
  - {capacity: ~, accessModes: ~, glusterfs: ~}
  - {capacity: ~, accessModes: ~, hostPath: ~}
  - {capacity: ~, accessModes: ~, iscsi: ~}
  - {capacity: ~, accessModes: ~, nfs: ~}
  - {capacity: ~, accessModes: ~, photonPersistentDisk: ~}
  - {capacity: ~, accessModes: ~, portworxVolume: ~}
  - {capacity: ~, accessModes: ~, quobyte: ~}
  - {capacity: ~, accessModes: ~, rbd: ~}
  - {capacity: ~, accessModes: ~, scaleIO: ~}
  - {capacity: ~, accessModes: ~, storageos: ~}
  - {capacity: ~, accessModes: ~, vsphereVolume: ~}
  - {capacity: ~, accessModes: ~, local: ~, nodeAffinity: {required: ~}}
VolumeNodeAffinity: [{required: ~}]
StorageClass.provisioner: [example.com/disks]
TopologySelectorTerm: [{matchLabelExpressions: ~}]
CSIDriverSpec.volumeLifecycleModes: [Persistent, Ephemeral]
CSIDriverSpec.fsGroupPolicy: [None, File, ReadWriteOnceWithFSType]
VolumeAttachmentSource: [{persistentVolumeName: ~}, {inlineVolumeSpec: {accessModes: ~, csi: ~}}]
VolumeAttributesClass: [{parameters: ~}]

# Workloads

PodTemplate: [{template: ~}]
PodTemplateSpec: [{metadata: {labels: {app: web}}, spec: ~}]
DeploymentSpec: &selecting [{selector: {matchLabels: ~}, template: ~}]
DaemonSetSpec: *selecting
ReplicaSetSpec: *selecting
StatefulSetSpec: *selecting
ReplicationControllerSpec: [{template: ~}, {selector: ~, template: ~}]
ReplicationControllerSpec.selector: [{app: web}]
DeploymentSpec.progressDeadlineSeconds: [30, 900]
DeploymentStrategy: [{}, {type: Recreate}, {type: RollingUpdate, rollingUpdate: ~}]
RollingUpdateDaemonSet: [{maxUnavailable: ~}, {maxUnavailable: 0, maxSurge: ~}]
whenDeleted: [Retain, Delete]
whenScaled: [Retain, Delete]
ControllerRevision: [{data: ~}]
JobSpec:
  - template: &once {spec: {restartPolicy: Never, containers: [{name: main, image: ~}]}}
  - template: {spec: {restartPolicy: OnFailure, containers: ~}}
  - {template: *once, podFailurePolicy: ~}
  - {template: *once, completionMode: Indexed, completions: 30, successPolicy: ~}
  - {template: *once, completionMode: Indexed, completions: 30, backoffLimitPerIndex: ~, maxFailedIndexes: ~}
  - manualSelector: true
    selector: {matchLabels: ~}
    template:
      metadata: {labels: {app: web}}
      spec: {restartPolicy: Never, containers: ~, volumes: [{name: data}, {name: disk, persistentVolumeClaim: ~}]}
JobSpec.managedBy: [example.com/runner, kubernetes.io/job-controller]
PodFailurePolicyRule: [{action: FailJob, onExitCodes: ~}, {action: Ignore, onPodConditions: ~}]
PodFailurePolicyOnExitCodesRequirement.containerName: [main]
PodFailurePolicyOnExitCodesRequirement.values: [[1], [2, 42]]
PodFailurePolicyOnPodConditionsPattern.status: ["True", "False", Unknown]
SuccessPolicyRule: [{succeededIndexes: ~}, {succeededCount: ~}]
SuccessPolicyRule.succeededIndexes: ["0", "0-2,5"]
JobTemplateSpec: [{spec: ~}]
CronJobSpec.schedule: ["*/5 * * * *", "0 3 1,15 JAN-jun MON", "@daily", "@every 1h30m", "# * ? * *", "TZ=UTC 0 * * * *"]
CronJobSpec.timeZone: [Etc/UTC, Europe/Paris, Local]
PodDisruptionBudgetSpec: [{minAvailable: ~, selector: ~}, {maxUnavailable: ~, selector: ~}]
HorizontalPodAutoscalerSpec.maxReplicas: [5, 30]
CrossVersionObjectReference: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: v1, kind: ReplicationController}]
MetricSpec:
  - {type: Resource, resource: ~}
  - {type: ContainerResource, containerResource: ~}
  - {type: Pods, pods: ~}
  - {type: Object, object: ~}
  - {type: External, external: ~}
MetricSpec.type: [Resource, ContainerResource, Pods, Object, External]
MetricTarget:
  - {type: AverageValue, averageValue: ~}
  - {type: Utilization, averageUtilization: ~}
  - {type: Value, value: ~}
MetricTarget.type: [AverageValue, Utilization, Value]
ResourceMetricSource.name: [cpu, memory]
ContainerResourceMetricSource.name: [cpu, memory]
HPAScalingRules.selectPolicy: [Max, Min, Disabled]
HPAScalingPolicy.type: [Pods, Percent]

# Configuration and limits

ConfigMap: [{data: ~}]
Secret:
  - {data: ~}
  - {stringData: ~}
  - {type: kubernetes.io/tls, stringData: {tls.crt: a, tls.key: b}}
  - {type: kubernetes.io/basic-auth, stringData: {username: a}}
  - {type: kubernetes.io/ssh-auth, stringData: {ssh-privatekey: a}}
  - {type: kubernetes.io/dockercfg, stringData: {.dockercfg: "{}"}}
  - {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}
  - type: kubernetes.io/service-account-token
    metadata: {name: ~, annotations: {kubernetes.io/service-account.name: a}}
Secret.type: [Opaque, example.com/custom, kubernetes.io/tls]
NamespaceSpec.finalizers: [kubernetes, example.com/hold]
LimitRangeItem:
  - {type: Container, max: ~}
  - {type: Container, default: ~, defaultRequest: {cpu: 100m}}
  - {type: Pod, min: ~}
  - {type: PersistentVolumeClaim, max: {storage: 1Gi}}
LimitRangeItem.type: [Container, Pod, PersistentVolumeClaim]
ResourceQuotaSpec: [{hard: ~}]
ResourceQuotaSpec.hard: [{pods: 5}, {requests.cpu: 1500m, limits.memory: 1Gi}, {count/widgets.example.com: 1}]
ScopedResourceSelectorRequirement: [{operator: Exists}, {scopeName: PriorityClass, operator: In, values: ~}]
NodeSpec.podCIDR: ["10.#.0.0/24"]
NodeSpec.podCIDRs: [["10.#.0.0/24"], [10.1.0.0/24, "2001:db8::/64"]]
NodeConfigSource: [{configMap: ~}]
LeaseSpec.strategy: [OldestEmulationVersion]
core.v1.Event:
  - {metadata: {name: ~}, involvedObject: {kind: Pod, name: ~, namespace: $namespace}}
  - involvedObject: {kind: Pod, name: ~, namespace: $namespace}
    metadata: {name: ~}
    eventTime: ~
    action: ~
    reason: ~
    reportingComponent: ~
    reportingInstance: ~
events.v1.Event:
  - {type: ~, action: ~, reason: ~, reportingController: ~, reportingInstance: ~, regarding: {namespace: $namespace}}
Event.type: [Normal, Warning]
EventSeries: [{count: 2, lastObservedTime: ~}]

# Networking

ServiceSpec:
  - {ports: [~], selector: ~}
  - {ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}], type: NodePort}
  - {ports: [~], type: NodePort, externalTrafficPolicy: ~}
  - {ports: [~], type: LoadBalancer, loadBalancerSourceRanges: ~, allocateLoadBalancerNodePorts: ~}
  - {ports: [~], type: LoadBalancer, loadBalancerClass: ~, externalTrafficPolicy: Local}
  - {ports: [~], type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: ~}
  - {ports: [~], sessionAffinity: ClientIP, sessionAffinityConfig: ~}
  - {ports: [~], clusterIP: 10.96.200.7, clusterIPs: [10.96.200.7]}
  - {clusterIP: None}
  - {type: ExternalName, externalName: ~}
ServiceSpec.clusterIP: [None, "10.96.201.#", "192.0.2.#"]
ServiceSpec.clusterIPs: [[None], ["10.96.201.#"]]
ServiceSpec.externalIPs: ["192.0.2.#"]
ServiceSpec.externalName: [db.example.com, db.example.com.]
ServiceSpec.loadBalancerIP: ["192.0.2.#"]
ServiceSpec.loadBalancerSourceRanges: [192.0.2.0/24, "2001:db8::/32"]
ServiceSpec.healthCheckNodePort: [30061, 30062]
ServiceSpec.trafficDistribution: [PreferClose, PreferSameZone, PreferSameNode]
ServicePort.nodePort: [30063, 30064, 30065]
ServicePort.targetPort: [8080, http]
Endpoints: [{subsets: ~}]
EndpointSubset: [{addresses: ~, ports: [~]}, {notReadyAddresses: ~}]
EndpointSlice:
  - {addressType: IPv4, ports: [{port: ~}]}
  - {addressType: IPv4}
  - {addressType: IPv6, endpoints: [{addresses: ["2001:db8::#"]}]}
  - {addressType: FQDN, endpoints: [{addresses: [db.example.com]}]}
Endpoint.addresses: ["192.0.2.#", "192.0.2.#", "192.0.2.#", 127.0.0.1]
IngressSpec: [{defaultBackend: ~}, {rules: [{host: ~, http: ~}]}]
IngressBackend: [{service: ~}, {resource: ~}]
IngressServiceBackend: [{port: ~}]
ServiceBackendPort: [{number: ~}, {name: http}]
IngressRule.host: &hosts ["web-#.example.com", "*.example.com"]
IngressTLS.hosts: *hosts
IngressClassSpec: [{controller: ~}]
IngressClassSpec.controller: [example.com/ingress]
IngressClassParametersReference: [{}, {scope: Namespace, namespace: ~}]
IngressClassParametersReference.scope: [Cluster, Namespace]
NetworkPolicyPeer: [{podSelector: ~}, {namespaceSelector: ~}, {ipBlock: ~}]
NetworkPolicyPort: [{}, {port: ~}, {port: 80, endPort: ~}]
NetworkPolicyPort.port: [80, http]
NetworkPolicyPort.endPort: [80, 9000]
IPBlock.cidr: [192.0.2.0/24, 192.0.2.0/24, "2001:db8::/32"]
IPBlock.except: [192.0.2.128/25]
IPAddress: [{metadata: {name: "192.0.2.#"}}]
IPAddressSpec: [{parentRef: ~}]
ServiceCIDRSpec: [{cidrs: ~}]
ServiceCIDRSpec.cidrs: [[192.0.2.0/24], [192.0.2.0/24, "2001:db8::/112"]]

# Access

Role: &rules [{rules: ~}]
ClusterRole: *rules
PolicyRule: [{apiGroups: ~, resources: ~}, {apiGroups: ~, resources: ~, resourceNames: ~}, {nonResourceURLs: ~}]
AggregationRule: [{clusterRoleSelectors: ~}]
RoleBinding: &subjects [{subjects: ~}]
ClusterRoleBinding: *subjects
RoleRef.apiGroup: [rbac.authorization.k8s.io, ""]
RoleRef.kind: [ClusterRole, ClusterRole, Role]
rbac.v1.Subject: [{kind: User}, {kind: Group, apiGroup: ~}, {kind: ServiceAccount, namespace: ~}]
rbac.v1.Subject.kind: [User, Group, ServiceAccount]
rbac.v1.Subject.apiGroup: [rbac.authorization.k8s.io]
CertificateSigningRequestSpec: [{usages: ~}]
CertificateSigningRequestSpec.request:
  - LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlITE1ITUNBUUF3RVRFUE1BMEdBMVVFQXd3R1pHbG1abVZ5TUZrd0V3WUhLb1pJemowQ0FRWUlLb1pJemowRApBUWNEUWdBRXUvUHA1U2lyaWNYdUI3dm43OWFpK3g1d0lZdG9QOXp0dmNna3JVdE9jWmRvU2JYWnQrY25zNkxGCmV2QWxxTU9FbXNWUFp3RkRzUkkvWDZjbDJSTHBhS0FBTUFvR0NDcUdTTTQ5QkFNQ0EwZ0FNRVVDSVFDd2xad0wKaDRWL29USkJWUUlSK0pTeFFHMWczSmR6NWtHT2dyTjZFSGtCWmdJZ1NPdnRIN3VrdHEya3JkMmFIVzJPcjV1TwpjRDBySU1rK2JYenhGdVdNeVk0PQotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K
TokenReview: &review [{metadata: {}}]
SelfSubjectReview: *review
SelfSubjectAccessReview: *review
SelfSubjectRulesReview: *review
SubjectAccessReview: *review
LocalSubjectAccessReview: [{metadata: {}, spec: {user: ~, resourceAttributes: {namespace: $namespace}}}]
TokenReviewSpec: [{token: ~}]
SubjectAccessReviewSpec: [{user: ~, resourceAttributes: ~}, {groups: ~, nonResourceAttributes: ~}]
SelfSubjectAccessReviewSpec: [{resourceAttributes: ~}, {nonResourceAttributes: ~}]
SelfSubjectRulesReviewSpec: [{namespace: ~}]
FieldSelectorAttributes: &attributes [{rawSelector: a=b}, {requirements: ~}]
LabelSelectorAttributes: *attributes
FieldSelectorRequirement: *requirements
FlowSchemaSpec: [{priorityLevelConfiguration: ~}]
FlowDistinguisherMethod.type: [ByUser, ByNamespace]
PolicyRulesWithSubjects: [{resourceRules: ~}, {nonResourceRules: ~}]
ResourcePolicyRule: [{clusterScope: true}, {namespaces: ~}]
flowcontrol.v1.Subject: [{kind: User, user: ~}, {kind: Group, group: ~}, {kind: ServiceAccount, serviceAccount: ~}]
PriorityLevelConfigurationSpec: [{type: Limited, limited: {limitResponse: ~}}, {type: Exempt, exempt: ~}]
LimitResponse: [{type: Reject}, {type: Queue, queuing: ~}]

# Admission and extension

MutatingWebhookConfiguration: &webhooks [{webhooks: ~}]
ValidatingWebhookConfiguration: *webhooks
MutatingWebhook: &webhook [{name: "hook-#.example.com", sideEffects: None, rules: ~}]
ValidatingWebhook: *webhook
MutatingWebhook.reinvocationPolicy: [Never, IfNeeded]
admissionReviewVersions: &reviewVersions [[v1], [v1, v1beta1], [v2, v1]]
conversionReviewVersions: *reviewVersions
WebhookClientConfig: [{url: ~}, {service: ~}]
WebhookClientConfig.url: ["https://127.0.0.1:1/hook", "https://127.0.0.1:1/hook?query", "http://127.0.0.1:1"]
ServiceReference: *namespaced
RuleWithOperations: &rule [{operations: [CREATE, UPDATE], apiGroups: ~, apiVersions: ~, resources: ~}]
NamedRuleWithOperations: *rule
scope: [Cluster, Namespaced, "*"]
expression: ["true", "object.metadata.name != 'x#'", "request.operation == 'CREATE'"]
ValidatingAdmissionPolicySpec: [{matchConstraints: ~, validations: ~}]
MatchResources: [{resourceRules: ~}]
ParamKind: [{apiVersion: ~, kind: ~}]
Validation.reason: [Forbidden, Invalid]
messageExpression: ["'refused ' + 'here'"]
AuditAnnotation.valueExpression: ["'noted'"]
Variable.name: ["variable#"]
ValidatingAdmissionPolicyBindingSpec: [{policyName: ~, validationActions: ~}]
ParamRef: [{name: ~, parameterNotFoundAction: ~}, {selector: ~, parameterNotFoundAction: ~}]
ParamRef.parameterNotFoundAction: [Allow, Deny]
APIService: [{metadata: {name: v1.differ.example.com}}]
APIServiceSpec: [{group: differ.example.com, version: v1}, {group: differ.example.com, version: v1, service: ~}]
CustomResourceDefinition: [{metadata: {name: widgets.differ.example.com}}]
CustomResourceDefinitionSpec:
  - {group: differ.example.com, scope: Namespaced, versions: [{name: v1, storage: true, schema: ~}]}
CustomResourceDefinitionNames: [{plural: widgets, kind: Widget}]
CustomResourceDefinitionVersion:
  - {name: "v#", storage: false, schema: ~}
  - {name: "v#", storage: false, schema: ~, deprecated: true, deprecationWarning: ~}
CustomResourceValidation:
  - openAPIV3Schema: {type: object, properties: {size: {type: string}, key: ~}}
JSONSchemaProps:
  - {type: object}
  - {type: string}
  - {type: integer, default: 1}
  - {type: array, items: ~, x-kubernetes-list-type: set}
  - {type: object, additionalProperties: ~}
  - {x-kubernetes-int-or-string: true}
JSONSchemaProps.type: [object, string, integer, number, boolean, array]
JSONSchemaProps.properties: [{size: {type: string}, key: ~}]
JSONSchemaProps.format: [date-time, int32, byte]
JSONSchemaProps.not: &junctor [{required: [size]}]
JSONSchemaProps.allOf: *junctor
JSONSchemaProps.anyOf: *junctor
JSONSchemaProps.oneOf: *junctor
JSONSchemaProps.x-kubernetes-list-type: [atomic, set, map]
JSONSchemaProps.x-kubernetes-map-type: [atomic, granular]
ValidationRule.rule: ["true", self == oldSelf]
ValidationRule.fieldPath: [.size]
jsonPath: [.size]
CustomResourceColumnDefinition.type: [string, integer, date]
CustomResourceColumnDefinition.format: [int32, date-time]
specReplicasPath: [.spec.replicas]
statusReplicasPath: [.status.replicas]
labelSelectorPath: [.status.selector]
CustomResourceConversion: [{strategy: None}, {strategy: Webhook, webhook: {clientConfig: ~}}]

# Devices

DeviceSelector: [{cel: {expression: "device.driver == 'driver.example.com'"}}]
DeviceClassConfiguration: &opaque [{opaque: ~}]
DeviceClaimConfiguration: *opaque
DeviceClaim: [{requests: [{name: gpu, exactly: ~}]}]
DeviceClaimConfiguration.requests: [[gpu]]
DeviceConstraint: [{matchAttribute: example.com/model}]
DeviceConstraint.requests: [[gpu]]
DeviceRequest: [{exactly: ~}, {firstAvailable: ~}]
allocationMode: [ExactCount, All]
ResourceSliceSpec: [{nodeName: ~}, {allNodes: true}, {nodeSelector: {nodeSelectorTerms: [~]}}]
DeviceAttribute: [{int: ~}, {bool: ~}, {string: ~}, {version: 1.2.3}]
