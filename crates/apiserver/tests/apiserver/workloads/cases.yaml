# Each case changes the sample `of` a kind (a Pod by default) and creates it. `container` is merged into the first
# container, and `volume` is one named v. `then` is a merge patch to send next, `through` a subresource.
# `blames` is what Kubernetes 1.34 finds wrong with the last request.

# Containers
- container: {name: A_, image: " x", imagePullPolicy: Maybe, terminationMessagePolicy: Log}
  blames:
    - Invalid spec.containers[0].image
    - Invalid spec.containers[0].name
    - NotSupported spec.containers[0].imagePullPolicy
    - NotSupported spec.containers[0].terminationMessagePolicy
- container: {ports: [{containerPort: 0}, {containerPort: 70000, hostPort: -1, protocol: X, name: "1"}]}
  blames:
    - Invalid spec.containers[0].ports[1].containerPort
    - Invalid spec.containers[0].ports[1].hostPort
    - Invalid spec.containers[0].ports[1].name
    - NotSupported spec.containers[0].ports[1].protocol
    - Required spec.containers[0].ports[0].containerPort
- container: {ports: [{containerPort: 1, name: a, hostPort: 5}, {containerPort: 2, name: a, hostPort: 5}]}
  blames:
    - Duplicate spec.containers[0].ports[1].hostPort
    - Duplicate spec.containers[0].ports[1].name
- container: {env: [{name: "a b", value: x}, {name: "a=b"}, {name: c, valueFrom: {}}]}
  blames:
    - Invalid spec.containers[0].env[1].name
    - Invalid spec.containers[0].env[2].valueFrom
- container: {env: [{name: a, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}]}
  blames: []
- container: {env: [{name: a, valueFrom: {fieldRef: {fieldPath: status.phase}}}, {name: b, valueFrom: {fieldRef: {fieldPath: x}}}]}
  blames:
    - Invalid spec.containers[0].env[1].valueFrom.fieldRef.fieldPath
    - NotSupported spec.containers[0].env[0].valueFrom.fieldRef.fieldPath
- container: {env: [{name: a, value: x, valueFrom: {secretKeyRef: {key: ".."}}}]}
  blames:
    - Invalid spec.containers[0].env[0].valueFrom
    - Invalid spec.containers[0].env[0].valueFrom.secretKeyRef.key
    - Invalid spec.containers[0].env[0].valueFrom.secretKeyRef.name
- container: {env: [{name: a, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1Ki}}}]}
  blames:
    - Invalid spec.containers[0].env[0].valueFrom.resourceFieldRef.divisor
- container: {envFrom: [{prefix: "="}, {configMapRef: {}}]}
  blames:
    - Invalid spec.containers[0].envFrom
    - Invalid spec.containers[0].envFrom[0].prefix
    - Required spec.containers[0].envFrom[1].configMapRef.name
- container: {volumeMounts: [{name: v, mountPath: /a, subPath: ../a, mountPropagation: Bidirectional, recursiveReadOnly: Enabled}]}
  blames:
    - Forbidden spec.containers[0].volumeMounts.mountPropagation
    - Forbidden spec.containers[0].volumeMounts.recursiveReadOnly
    - Invalid spec.containers[0].volumeMounts.subPath
    - NotFound spec.containers[0].volumeMounts[0].name
- container: {volumeDevices: [{name: v, devicePath: /a}], volumeMounts: [{name: v, mountPath: /a}]}
  volume: {emptyDir: {}}
  blames:
    - Invalid spec.containers[0].volumeDevices[0].devicePath
    - Invalid spec.containers[0].volumeDevices[0].name
    - Invalid spec.containers[0].volumeMounts[0].mountPath
    - Invalid spec.containers[0].volumeMounts[0].name
- container: {livenessProbe: {successThreshold: 2}, readinessProbe: {tcpSocket: {port: 0}, grpc: {port: 1}, terminationGracePeriodSeconds: 1}}
  blames:
    - Forbidden spec.containers[0].readinessProbe.grpc
    - Invalid spec.containers[0].livenessProbe.successThreshold
    - Invalid spec.containers[0].readinessProbe.tcpSocket.port
    - Invalid spec.containers[0].readinessProbe.terminationGracePeriodSeconds
    - Required spec.containers[0].livenessProbe
- container: {startupProbe: {httpGet: {port: "-", scheme: FTP, httpHeaders: [{name: "a b", value: c}]}, periodSeconds: -1}}
  blames:
    - Invalid spec.containers[0].startupProbe.httpGet.httpHeaders
    - Invalid spec.containers[0].startupProbe.httpGet.port
    - Invalid spec.containers[0].startupProbe.periodSeconds
    - NotSupported spec.containers[0].startupProbe.httpGet.scheme
- container: {lifecycle: {preStop: {sleep: {seconds: 31}}, postStart: {exec: {}}}}
  blames:
    - Invalid spec.containers[0].lifecycle.preStop.sleep
    - Required spec.containers[0].lifecycle.postStart.exec.command
- container: {resources: {requests: {cpu: "2", example.com/gpu: "0.5", gpu: "1"}, limits: {cpu: "1"}}}
  blames:
    - Invalid spec.containers[0].resources.requests
    - Invalid spec.containers[0].resources.requests[example.com/gpu]
    - Invalid spec.containers[0].resources.requests[gpu]
    - Required spec.containers[0].resources.limits
- container: {resources: {limits: {hugepages-2Mi: 3Mi}, claims: [{name: c}]}}
  blames:
    - Forbidden spec.containers[0].resources
    - Invalid spec.containers[0].resources.limits[hugepages-2Mi]
    - Invalid spec.containers[0].resources.requests[hugepages-2Mi]
    - NotFound spec.containers[0].resources.claims[0]
- container: {resizePolicy: [{resourceName: disk, restartPolicy: NotRequired}, {resourceName: disk, restartPolicy: NotRequired}]}
  blames:
    - Duplicate spec.containers[0].resizePolicy[1]
    - NotSupported spec.containers[0].resizePolicy
- container: {securityContext: {runAsUser: -1, privileged: true, allowPrivilegeEscalation: false, procMount: Unmasked}}
  blames:
    - Invalid spec.containers[0].securityContext
    - Invalid spec.containers[0].securityContext.procMount
    - Invalid spec.containers[0].securityContext.runAsUser
- container: {securityContext: {seccompProfile: {type: Localhost}, appArmorProfile: {type: Unconfined, localhostProfile: a}}}
  blames:
    - Invalid spec.containers[0].securityContext.appArmorProfile.localhostProfile
    - Required spec.containers[0].securityContext.seccompProfile.localhostProfile
- container: {securityContext: {windowsOptions: {hostProcess: true, runAsUserName: "a@b"}}}
  blames:
    - Invalid spec.containers[0].securityContext.windowsOptions.runAsUserName
    - Invalid spec.hostNetwork
- container: {restartPolicy: Never, lifecycle: {stopSignal: NONE}}
  blames: []
- spec: {containers: null}
  blames:
    - Required spec.containers
- spec: {initContainers: [{name: app, image: a, livenessProbe: {exec: {command: [a]}}}]}
  blames:
    - Duplicate spec.initContainers[0].name
    - Forbidden spec.initContainers[0].livenessProbe
- spec: {initContainers: [{name: side, image: a, restartPolicy: Always, livenessProbe: {exec: {command: [a]}}}]}
  blames: []
- spec: {ephemeralContainers: [{name: e, image: a}]}
  blames:
    - Forbidden spec.ephemeralContainers

# Volumes
- volume: {hostPath: {path: /a/../b, type: Pipe}, nfs: {server: a, path: /b}}
  container: {volumeMounts: [{name: v, mountPath: /v}]}
  blames:
    - Forbidden spec.volumes[0].nfs
    - Invalid spec.volumes[0].hostPath.path
    - NotFound spec.containers[0].volumeMounts[0].name
    - NotSupported spec.volumes[0].hostPath.type
- volume: {emptyDir: {sizeLimit: "-1"}}
  blames:
    - Forbidden spec.volumes[0].emptyDir.sizeLimit
- volume: {secret: {defaultMode: 512, items: [{key: "", path: ..a}]}}
  blames:
    - Invalid spec.volumes[0].secret.defaultMode
    - Invalid spec.volumes[0].secret.items[0].path
    - Required spec.volumes[0].secret.items[0].key
    - Required spec.volumes[0].secret.secretName
- volume: {downwardAPI: {items: [{path: /a, fieldRef: {fieldPath: spec.nodeName}}, {path: b}]}}
  blames:
    - Invalid spec.volumes[0].downwardAPI.path
    - NotSupported spec.volumes[0].downwardAPI.fieldRef.fieldPath
    - Required spec.volumes[0].downwardAPI
- volume: {projected: {sources: [{configMap: {name: a, items: [{key: a, path: a}, {key: b, path: a}]}, serviceAccountToken: {path: "", expirationSeconds: 5}}]}}
  blames:
    - Forbidden spec.volumes[0].projected.sources[0]
    - Invalid spec.volumes[0].projected
    - Invalid spec.volumes[0].projected.sources[0].serviceAccountToken.expirationSeconds
    - Required spec.volumes[0].projected.path
- volume: {ephemeral: {volumeClaimTemplate: {metadata: {name: a}, spec: {}}}}
  blames:
    - Forbidden spec.volumes[0].ephemeral.volumeClaimTemplate.metadata.name
    - Required spec.volumes[0].ephemeral.volumeClaimTemplate.spec.accessModes
    - Required spec.volumes[0].ephemeral.volumeClaimTemplate.spec.resources[storage]
- volume: {iscsi: {targetPortal: a, iqn: iqn.a, lun: 256, chapAuthSession: true, initiatorName: x}}
  blames:
    - Invalid spec.volumes[0].iscsi.initiatorname
    - Invalid spec.volumes[0].iscsi.iqn
    - Invalid spec.volumes[0].iscsi.lun
    - Required spec.volumes[0].iscsi.secretRef
- volume: {iscsi: {targetPortal: a, iqn: "iqn.2001-04.com.example:disk", lun: 0}}
  blames: []
- volume: {gcePersistentDisk: {pdName: "", partition: 256}}
  blames:
    - Invalid spec.volumes[0].persistentDisk.partition
    - Required spec.volumes[0].persistentDisk.pdName
- volume: {azureDisk: {diskName: a, diskURI: "https://a", kind: Managed, cachingMode: All}}
  blames:
    - NotSupported spec.volumes[0].azureDisk.cachingMode
    - NotSupported spec.volumes[0].azureDisk.diskURI
- volume: {csi: {driver: a_b, nodePublishSecretRef: {}}}
  blames:
    - Invalid spec.volumes[0].csi.driver
    - Required spec.volumes[0].csi.nodePublishSecretRef.name
- volume: {fc: {targetWWNs: [a]}}
  blames:
    - Required spec.volumes[0].fc.lun
- volume: {flexVolume: {driver: a, options: {k8s.io/a: b}}}
  blames:
    - Invalid spec.volumes[0].flexVolume.options[k8s.io/a]
- volume: {quobyte: {registry: a, volume: ""}}
  blames:
    - Invalid spec.volumes[0].quobyte.registry
    - Required spec.volumes[0].quobyte.volume
- volume: {image: {reference: a}}
  container: {volumeMounts: [{name: v, mountPath: /v}]}
  blames: []

# The rest of a Pod
- spec: {restartPolicy: Often, hostname: a.b, nodeName: A, activeDeadlineSeconds: 0, readinessGates: [{conditionType: "a b"}]}
  blames:
    - Invalid spec.activeDeadlineSeconds
    - Invalid spec.hostname
    - Invalid spec.nodeName
    - Invalid spec.readinessGates[0].conditionType
    - NotSupported spec.restartPolicy
- spec: {dnsPolicy: None}
  blames:
    - Required spec.dnsConfig
- spec: {dnsConfig: {nameservers: [a, 1.1.1.1, 1.1.1.2, 1.1.1.3], searches: [., _a.b., A], options: [{}]}, hostAliases: [{ip: a, hostnames: [B]}]}
  blames:
    - Invalid spec.dnsConfig.nameservers
    - Invalid spec.dnsConfig.nameservers[0]
    - Invalid spec.dnsConfig.searches[2]
    - Invalid spec.hostAliases[0].hostnames[0]
    - Invalid spec.hostAliases[0].ip
    - Required spec.dnsConfig.options[0]
- spec: {hostNetwork: true, hostUsers: false, securityContext: {sysctls: [{name: net.a, value: "1"}]}}
  container: {ports: [{containerPort: 1, hostPort: 2}]}
  blames:
    - Forbidden spec.hostNetwork
    - Invalid spec.containers[0].ports[0].hostPort
    - Invalid spec.securityContext.sysctls[0].name
- spec: {hostPID: true, shareProcessNamespace: true, securityContext: {supplementalGroups: [-1], seLinuxChangePolicy: MountOption}}
  blames:
    - Invalid spec.securityContext.shareProcessNamespace
    - Invalid spec.securityContext.supplementalGroups[0]
    - NotSupported spec.securityContext.seLinuxChangePolicy
- spec: {os: {name: windows}, hostIPC: true, securityContext: {fsGroup: 1}}
  container: {securityContext: {privileged: false}}
  blames:
    - Forbidden spec.containers[0].securityContext.privileged
    - Forbidden spec.hostIPC
    - Forbidden spec.securityContext.fsGroup
- spec: {os: {name: plan9}}
  blames:
    - NotSupported spec.os
- spec: {tolerations: [{value: a}, {key: a, operator: Exists, value: a, tolerationSeconds: 1}]}
  blames:
    - Invalid spec.tolerations[0].operator
    - Invalid spec.tolerations[1].effect
    - Invalid spec.tolerations[1].operator
- spec: {nodeName: a, schedulingGates: [{name: a}, {name: a}]}
  blames:
    - Duplicate spec.schedulingGates[1]
    - Forbidden spec.nodeName
- spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Gt}], matchFields: [{key: a, operator: Exists}]}]}}}}
  blames:
    - Invalid spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchFields[0].key
    - Invalid spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchFields[0].operator
    - Required spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0].values
- spec: {affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 0, podAffinityTerm: {topologyKey: "", namespaces: [A], matchLabelKeys: [a]}}]}}}
  blames:
    - Forbidden spec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].podAffinityTerm.matchLabelKeys
    - Invalid spec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].podAffinityTerm.namespace
    - Invalid spec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].podAffinityTerm.topologyKey
    - Invalid spec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].weight
    - Required spec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].podAffinityTerm.topologyKey
- spec: {topologySpreadConstraints: [{maxSkew: 0, topologyKey: a, whenUnsatisfiable: ScheduleAnyway, minDomains: 1}, {maxSkew: 1, topologyKey: a, whenUnsatisfiable: ScheduleAnyway}]}
  blames:
    - Duplicate spec.topologySpreadConstraints[0].{topologyKey, whenUnsatisfiable}
    - Invalid spec.topologySpreadConstraints[0].maxSkew
    - Invalid spec.topologySpreadConstraints[0].minDomains
- spec: {resourceClaims: [{name: a}, {name: a, resourceClaimName: B}]}
  blames:
    - Duplicate spec.resourceClaims[1].name
    - Invalid spec.resourceClaims[0]
    - Invalid spec.resourceClaims[1].resourceClaimName
- spec: {resources: {limits: {cpu: "1", ephemeral-storage: 1Gi}, requests: {cpu: "1"}}}
  container: {resources: {limits: {cpu: "2"}}}
  blames:
    - Invalid spec.resources.containers[0][cpu].limits
    - Invalid spec.resources.requests[cpu]
    - NotSupported spec.resources.limits[ephemeral-storage]
- metadata: {annotations: {kubernetes.io/config.mirror: a, controller.kubernetes.io/pod-deletion-cost: "01", container.apparmor.security.beta.kubernetes.io/other: unconfined}}
  blames:
    - Invalid metadata.annotations[container.apparmor.security.beta.kubernetes.io/other]
    - Invalid metadata.annotations[controller.kubernetes.io/pod-deletion-cost]
    - Invalid metadata.annotations[kubernetes.io/config.mirror]
- metadata: {annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined}}
  spec: {securityContext: {seccompProfile: {type: RuntimeDefault}}}
  blames:
    - Forbidden spec.securityContext.seccompProfile.type

# Changes to a Pod
- then: {spec: {containers: [{name: app, image: "app:2"}], activeDeadlineSeconds: 5}}
  blames: []
- then: {spec: {containers: [{name: app, image: "app:1", command: [a]}]}}
  blames:
    - Forbidden spec
- then: {spec: {initContainers: [{name: b, image: a}]}}
  blames:
    - Forbidden spec.initContainers
- then: {spec: {tolerations: null, schedulingGates: [{name: a}]}}
  spec: {tolerations: [{key: a}]}
  blames:
    - Forbidden spec.schedulingGates[0].name
    - Forbidden spec.tolerations
- spec: {activeDeadlineSeconds: 5}
  then: {spec: {activeDeadlineSeconds: 6}}
  blames:
    - Invalid spec.activeDeadlineSeconds
- container: {resources: {limits: {memory: 1Ki}}}
  then: {spec: {containers: [{name: app, image: b, resources: {limits: {memory: "1024"}}}]}}
  blames:
    - Forbidden spec
- spec: {schedulingGates: [{name: a}], nodeSelector: {a: b}}
  then: {spec: {schedulingGates: null, nodeSelector: {c: d}}}
  blames: []
- spec: {schedulingGates: [{name: a}], nodeSelector: {a: b}}
  then: {spec: {nodeSelector: {a: c}}}
  blames:
    - Invalid spec.nodeSelector
- then: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/app: unconfined}}}
  blames:
    - Forbidden metadata.annotations[container.apparmor.security.beta.kubernetes.io/app]
- through: status
  then: {status: {qosClass: Guaranteed, podIPs: [{ip: 10.0.0.1}, {ip: 10.0.0.2}], hostIPs: [{ip: a}], conditions: [{type: "a b", status: "True"}]}}
  blames:
    - Invalid status.conditions[0].Type
    - Invalid status.hostIPs[0]
    - Invalid status.hostIPs[0].ip
    - Invalid status.podIPs
    - Invalid status.qosClass
- through: resize
  container: {resources: {requests: {cpu: "1"}}}
  then: {spec: {containers: [{name: app, resources: {requests: {cpu: "2", memory: 1Gi}}}]}}
  blames: []
- through: resize
  container: {resources: {requests: {cpu: "1"}}}
  then: {spec: {containers: [{name: app}]}}
  blames:
    - Forbidden spec.containers[0].resources.requests
    - Invalid spec
- through: resize
  container: {resources: {requests: {cpu: "1"}}}
  then: {spec: {containers: [{name: app, resources: {requests: {cpu: "1", ephemeral-storage: 1Gi}}}]}}
  blames:
    - Forbidden spec
- through: resize
  container: {resources: {requests: {cpu: "1"}}}
  then: {spec: {containers: [{name: app, resources: {requests: {cpu: "1"}}, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]}}
  blames:
    - Forbidden spec
- through: resize
  container: {resources: {requests: {cpu: "1"}}}
  then: {spec: {containers: [{name: app, resources: {requests: {cpu: "1"}, limits: {ephemeral-storage: 1Gi}}}]}}
  blames:
    - Forbidden spec
- through: resize
  then: {spec: {containers: [{name: other, image: a}]}}
  blames:
    - Forbidden spec.containers[0].name
- through: ephemeralcontainers
  then: {spec: {ephemeralContainers: [{name: app, image: a, targetContainerName: b, ports: [{containerPort: 1}]}]}}
  blames:
    - Duplicate spec.ephemeralContainers[0].name
    - Forbidden spec.ephemeralContainers[0].ports
    - NotFound spec.ephemeralContainers[0].targetContainerName

# Replicated Pods
- of: replicationcontrollers
  spec: {replicas: -1, selector: {app: b}, template: {spec: {activeDeadlineSeconds: 1}}}
  blames:
    - Forbidden spec.template.spec.activeDeadlineSeconds
    - Invalid spec.replicas
    - Invalid spec.template.metadata.labels
- of: replicationcontrollers
  spec: {template: null}
  blames:
    - Required spec.selector
    - Required spec.template
- of: replicasets
  spec: {selector: null}
  blames:
    - Invalid spec.template.metadata.labels
    - Required spec.selector
- of: replicasets
  spec: {selector: {matchExpressions: [{key: a, operator: In}]}}
  blames:
    - Invalid spec.selector
    - Required spec.selector.matchExpressions[0].values
- of: replicasets
  through: status
  then: {status: {replicas: 1, readyReplicas: 2, availableReplicas: -1}}
  blames:
    - Invalid status.availableReplicas
    - Invalid status.readyReplicas
- of: deployments
  spec: {selector: {matchLabels: null}, template: {spec: {restartPolicy: Never}}, minReadySeconds: 600}
  blames:
    - Invalid spec.progressDeadlineSeconds
    - Invalid spec.selector
    - NotSupported spec.template.spec.restartPolicy
- of: deployments
  spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}}
  blames:
    - Invalid spec.strategy.rollingUpdate.maxUnavailable
- of: deployments
  spec: {strategy: {rollingUpdate: {maxSurge: a, maxUnavailable: 101%}}}
  blames:
    - Invalid spec.strategy.rollingUpdate.maxSurge
    - Invalid spec.strategy.rollingUpdate.maxUnavailable
- of: deployments
  spec: {strategy: {type: Recreate, rollingUpdate: {}}}
  blames:
    - Forbidden spec.strategy.rollingUpdate
- of: deployments
  then: {spec: {selector: {matchLabels: {b: c}}}}
  blames:
    - Invalid spec.selector
    - Invalid spec.template.metadata.labels
- of: daemonsets
  spec: {updateStrategy: {rollingUpdate: {maxSurge: 1}}, revisionHistoryLimit: -1}
  blames:
    - Invalid spec.revisionHistoryLimit
    - Invalid spec.updateStrategy.rollingUpdate.maxSurge
- of: daemonsets
  through: status
  then: {status: {numberReady: -1}}
  blames:
    - Invalid status.numberReady
- of: statefulsets
  spec: {serviceName: a.b, podManagementPolicy: Any, updateStrategy: {type: OnDelete, rollingUpdate: {}}, ordinals: {start: -1}}
  blames:
    - Invalid spec.ordinals.start
    - Invalid spec.podManagementPolicy
    - Invalid spec.serviceName
    - Invalid spec.updateStrategy.rollingUpdate
- of: statefulsets
  spec: {volumeClaimTemplates: [{metadata: {name: v}, spec: {}}], template: {spec: {containers: [{name: a, image: a, volumeMounts: [{name: v, mountPath: /v}]}]}}}
  blames:
    - Required spec.volumeClaimTemplates[0].spec.accessModes
    - Required spec.volumeClaimTemplates[0].spec.resources[storage]
- of: statefulsets
  then: {spec: {serviceName: b}}
  blames:
    - Forbidden spec

# Jobs
- of: jobs
  spec: {template: {spec: {restartPolicy: Always}}, backoffLimit: -1, maxFailedIndexes: 1, managedBy: queue}
  blames:
    - Invalid spec.backoffLimit
    - Invalid spec.managedBy
    - Invalid spec.maxFailedIndexes
    - Required spec.backoffLimitPerIndex
    - Required spec.template.spec.restartPolicy
- of: jobs
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {job-name: other}}}}
  blames:
    - Invalid spec.selector
    - Invalid spec.template.metadata.labels
    - Invalid spec.template.metadata.labels[job-name]
- of: jobs
  spec: {manualSelector: true}
  blames:
    - Invalid spec.template.metadata.labels
    - Required spec.selector
- of: jobs
  spec: {completionMode: Indexed, completions: 100001, parallelism: 10001, backoffLimitPerIndex: 1}
  blames:
    - Invalid spec.parallelism
    - Required spec.maxFailedIndexes
- of: jobs
  spec: {completionMode: Indexed, completions: 5, successPolicy: {rules: [{}, {succeededIndexes: "2,1"}, {succeededIndexes: "0-1,4", succeededCount: 4}]}}
  blames:
    - Invalid spec.successPolicy.rules[1].succeededIndexes
    - Invalid spec.successPolicy.rules[2].succeededCount
    - Required spec.successPolicy.rules[0]
- of: jobs
  spec: {podReplacementPolicy: TerminatingOrFailed, podFailurePolicy: {rules: [{action: FailIndex}, {action: Count, onExitCodes: {operator: In, containerName: b, values: [1, 0]}}]}}
  blames:
    - Invalid spec.podFailurePolicy.rules[0]
    - Invalid spec.podFailurePolicy.rules[0].action
    - Invalid spec.podFailurePolicy.rules[1].onExitCodes.containerName
    - Invalid spec.podFailurePolicy.rules[1].onExitCodes.values
    - Invalid spec.podFailurePolicy.rules[1].onExitCodes.values[1]
    - NotSupported spec.podReplacementPolicy
- of: jobs
  then: {spec: {completions: 2, parallelism: 2, template: {spec: {nodeSelector: {a: b}}}}}
  blames:
    - Invalid spec.completions
    - Invalid spec.template
- of: jobs
  spec: {suspend: true, completionMode: Indexed}
  then: {spec: {completions: 2, parallelism: 2, template: {spec: {nodeSelector: {a: b}}}}}
  blames: []
- of: jobs
  through: status
  then: {status: {active: 1, ready: 2, conditions: [{type: Complete, status: "True"}]}}
  blames:
    - Invalid status.active
    - Invalid status.conditions
    - Invalid status.ready
    - Required status.completionTime
    - Required status.startTime
- of: jobs
  through: status
  spec: {completionMode: Indexed, completions: 9, backoffLimitPerIndex: 1}
  then: {status: {completedIndexes: "0,3-5", failedIndexes: "1,5"}}
  blames:
    - Invalid status.failedIndexes
- of: cronjobs
  spec: {schedule: "*/5 1-3,7 ? JAN-mar sun", timeZone: Europe/Oslo}
  blames: []
- of: cronjobs
  spec: {schedule: "@every 1h30m"}
  blames: []
- of: cronjobs
  spec: {schedule: "0 0 * * 7", timeZone: Europe/Atlantis, concurrencyPolicy: Never}
  blames:
    - Invalid spec.schedule
    - Invalid spec.timeZone
    - NotSupported spec.concurrencyPolicy
- of: cronjobs
  spec: {schedule: "TZ=UTC 0 0 * * *", timeZone: Local, jobTemplate: {spec: {manualSelector: true, selector: {}}}}
  blames:
    - Invalid spec.jobTemplate.spec.selector
    - Invalid spec.schedule
    - Invalid spec.timeZone
    - NotSupported spec.jobTemplate.spec.manualSelector
- of: cronjobs
  spec: {schedule: "* * * *"}
  metadata: {name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}
  blames:
    - Invalid metadata.name
    - Invalid spec.schedule

# Autoscalers and budgets
- of: horizontalpodautoscalers
  spec: {minReplicas: 0, maxReplicas: 0, scaleTargetRef: {apiVersion: v1, name: a/b}}
  blames:
    - Forbidden spec.metrics
    - Invalid spec.maxReplicas
    - Invalid spec.minReplicas
    - Invalid spec.scaleTargetRef.apiVersion
    - Invalid spec.scaleTargetRef.name
- of: horizontalpodautoscalers
  spec: {metrics: [{type: Pods, resource: {name: cpu, target: {type: Value}}}, {type: External, external: {metric: {name: a}, target: {type: Value, value: "0", averageValue: "1"}}}]}
  blames:
    - Forbidden spec.metrics[1].external.target.value
    - Invalid spec.metrics[1].external.target.value
    - Required spec.metrics[0].pods
    - Required spec.metrics[0].resource.target.averageUtilization
- of: horizontalpodautoscalers
  spec: {behavior: {scaleUp: {stabilizationWindowSeconds: 3601, policies: [{type: Nodes, value: 0, periodSeconds: 1801}]}}}
  blames:
    - Invalid spec.behavior.scaleUp.policies[0].periodSeconds
    - Invalid spec.behavior.scaleUp.policies[0].value
    - Invalid spec.behavior.scaleUp.stabilizationWindowSeconds
    - NotSupported spec.behavior.scaleUp.policies[0].type
- of: poddisruptionbudgets
  spec: {minAvailable: -1, maxUnavailable: 101%, unhealthyPodEvictionPolicy: Never}
  blames:
    - Invalid spec
    - Invalid spec.maxUnavailable
    - Invalid spec.minAvailable
    - NotSupported spec.unhealthyPodEvictionPolicy
- of: poddisruptionbudgets
  through: status
  then: {status: {disruptionsAllowed: -1}}
  blames:
    - Invalid status.disruptionsAllowed
