- at: /api/v1/namespaces/default/configmaps
  object: {data: {a: b}, immutable: true}
  defaults: {data: {a: b}}
  cells: ["sample", 1]
  create:
  - [{data: {..a: b}, binaryData: {a: Yg==}}, ['Invalid data[..a]', 'Invalid data[a]']]
  update:
  - [{data: {a: c}, immutable: false}, [Forbidden data, Forbidden immutable]]

- at: /api/v1/namespaces/default/secrets
  object: {stringData: {a: b}}
  defaults: {type: Opaque, data: {a: Yg==}, stringData: null}
  cells: ["sample", "Opaque", 1]
  create:
  - [{type: kubernetes.io/tls}, ['Required data[tls.crt]', 'Required data[tls.key]']]
  - - {type: kubernetes.io/tls, stringData: {tls.crt: a, tls.key: b}}
    - ['tls: failed to find any PEM data in certificate input']
  - [{type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "[]"}}, ['Invalid data[.dockerconfigjson]']]
  - [{type: kubernetes.io/service-account-token}, ['Required metadata.annotations[kubernetes.io/service-account.name]']]
  update:
  - [{type: kubernetes.io/basic-auth}, [Invalid type, 'Required data[password]', 'Required data[username]']]

- at: /apis/coordination.k8s.io/v1/namespaces/default/leases
  object: {spec: {holderIdentity: a, strategy: Any, preferredHolder: b}}
  defaults: {spec: {strategy: null, preferredHolder: null}}
  cells: ["sample", "a"]
  update:
  - - {spec: {leaseDurationSeconds: 0, leaseTransitions: -1}}
    - [Invalid spec.leaseDurationSeconds, Invalid spec.leaseTransitions]

- at: /api/v1/namespaces/default/events
  object: {involvedObject: {kind: Pod, namespace: default, name: a}, message: b}
  defaults: {source: {}}
  cells: ["", "", "pod/a", "", "", "b", 1, "sample"]
  create:
  - [{involvedObject: {namespace: other}}, [Invalid involvedObject.namespace]]
  - - {eventTime: "2025-01-01T00:00:00.000000Z"}
    - - Invalid reportingComponent
      - Required action
      - Required reason
      - Required reportingComponent
      - Required reportingInstance
  update:
  - [{message: c}, []]

- at: /apis/events.k8s.io/v1/namespaces/default/events
  object: {regarding: {namespace: default}, eventTime: "2025-01-01T00:00:00.000000Z", type: Normal, action: A, reason: B, reportingController: c, reportingInstance: d}
  defaults: {deprecatedSource: {}}
  cells: ["Normal", "B", "", "", "c, d", "", 1, "sample"]
  create:
  - - {eventTime: null, type: Odd, deprecatedCount: 1, series: {count: 1}}
    - [Invalid count, Invalid series.count, Invalid type, Required eventTime, Required series.lastObservedTime]
  update:
  - [{note: a, reportingController: b}, [Invalid message, Invalid reportingController]]
  - [{series: {count: 2, lastObservedTime: "2025-01-01T00:00:01.000000Z"}}, []]

- at: /api/v1/nodes
  object: {spec: {podCIDR: 10.1.0.0/24}, status: {capacity: {cpu: 100u}}}
  defaults: {spec: {podCIDRs: [10.1.0.0/24]}, status: {allocatable: {cpu: 1m}}}
  cells: ["sample", "Unknown", "<none>", "", "<none>", "<none>", "<unknown>", "<unknown>", "<unknown>"]
  create:
  - - {spec: {taints: [{key: a}, {key: a}], podCIDRs: [10.1.0.0/24, 10.2.0.0/24]}}
    - - 'Duplicate metadata.taints[1]'
      - Invalid spec.podCIDRs
      - 'Required metadata.taints[0].effect'
      - 'Required metadata.taints[1].effect'
  update:
  - [{spec: {podCIDR: 10.2.0.0/24}}, [Forbidden spec.podCIDRs]]
  status:
  - - {capacity: {pods: 1500m}, addresses: [{type: a, address: b}, {type: a, address: b}]}
    - ['Duplicate status.addresses[1]', Invalid status.capacity.pods]

- at: /api/v1/namespaces/default/serviceaccounts
  object: {secrets: [{name: a, kind: Secret}]}
  defaults: {secrets: [{name: a, kind: null}]}
  cells: ["sample", 1]
  create:
  - - {metadata: {annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}}
    - - 'metadata.annotations[kubernetes.io/enforce-mountable-secrets]: deprecated in v1.32+; prefer separate namespaces to isolate access to mounted secrets'

- at: /api/v1/namespaces/default/limitranges
  object: {spec: {limits: [{type: Container, max: {cpu: "2"}, min: {memory: 1Mi}}]}}
  defaults: {spec: {limits: [{default: {cpu: "2"}, defaultRequest: {cpu: "2", memory: 1Mi}}]}}
  cells: ["sample"]
  create:
  - [{metadata: {name: null}}, []]
  - - {spec: {limits: [{type: Container, min: {cpu: "2"}, max: {cpu: "1"}, maxLimitRequestRatio: {cpu: "3"}}]}}
    - - 'Invalid spec.limits[0].defaultRequest[cpu]'
      - 'Invalid spec.limits[0].default[cpu]'
      - 'Invalid spec.limits[0].maxLimitRequestRatio[cpu]'
      - 'Invalid spec.limits[0].min[cpu]'
  - - {spec: {limits: [{type: Pod, default: {cpu: "1"}, max: {pods: "1"}}, {type: PersistentVolumeClaim}, {type: Pod}]}}
    - - 'Duplicate spec.limits[2].type'
      - 'Forbidden spec.limits[0].default'
      - 'Invalid spec.limits[0].max[pods]'
      - 'Required spec.limits[1].limits'

- at: /api/v1/namespaces/default/resourcequotas
  object: {spec: {hard: {pods: "1"}, scopes: [BestEffort]}}
  defaults: {status: {hard: null}}
  cells: ["sample", "", ""]
  create:
  - - {spec: {hard: {pods: 500m, gpus: "1", cpu: "1"}}}
    - ['Invalid spec.hard[gpus]', 'Invalid spec.hard[pods]', Invalid spec.scopes]
  - - {spec: {scopeSelector: {matchExpressions: [{scopeName: Terminating, operator: In}, {scopeName: Odd}]}}}
    - - Invalid spec.scopeSelector.matchExpressions.operator
      - Invalid spec.scopeSelector.matchExpressions.scopeName
      - Required spec.scopeSelector.matchExpressions.values
  update:
  - [{spec: {scopes: null}}, [Invalid spec.scopes]]

- at: /apis/scheduling.k8s.io/v1/priorityclasses
  object: {value: 1}
  defaults: {preemptionPolicy: PreemptLowerPriority}
  cells: ["sample", 1, false, "PreemptLowerPriority"]
  create:
  - [{value: 1000000001, preemptionPolicy: Sometimes}, [Forbidden value, NotSupported preemptionPolicy]]
  - [{metadata: {name: system-sample}}, [Forbidden metadata.name]]
  update:
  - [{value: 2, preemptionPolicy: Never}, [Forbidden value, Invalid preemptionPolicy]]

- at: /apis/node.k8s.io/v1/runtimeclasses
  object: {handler: a}
  defaults: {handler: a}
  cells: ["sample", "a"]
  create:
  - - {handler: A, overhead: {podFixed: {cpu: "-1"}}, scheduling: {tolerations: [{}, {}]}}
    - - 'Duplicate scheduling.tolerations[1]'
      - Invalid handler
      - 'Invalid overhead.limits[cpu]'
      - 'Invalid scheduling.tolerations.tolerations[0].operator'
      - 'Invalid scheduling.tolerations.tolerations[1].operator'
  update:
  - [{handler: b}, [Invalid handler]]

- at: /apis/flowcontrol.apiserver.k8s.io/v1/flowschemas
  object: {spec: {priorityLevelConfiguration: {name: a}}}
  defaults: {spec: {matchingPrecedence: 1000}}
  cells: ["sample", "a", 1000, "<none>", "?"]
  create:
  - - {spec: {matchingPrecedence: 1, rules: [{subjects: [{kind: User, group: {}}], nonResourceRules: [{verbs: [a], nonResourceURLs: [/a*]}]}]}}
    - - 'Forbidden spec.rules[0].subjects[0].group'
      - Invalid spec.matchingPrecedence
      - 'Invalid spec.rules[0].nonResourceRules[0].nonResourceURLs[0]'
      - 'NotSupported spec.rules[0].nonResourceRules[0].verbs'
      - 'Required spec.rules[0].subjects[0].user'

- at: /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations
  object: {spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}}
  defaults: {spec: {limited: {nominalConcurrencyShares: 30, limitResponse: {queuing: {handSize: 8, queues: 64}}}}}
  cells: ["sample", "Limited", 30, 64, 8, 50]
  create:
  - [{spec: {type: Exempt}}, [Forbidden spec.limited, Invalid spec.type]]
  - - {spec: {limited: {lendablePercent: 101, limitResponse: {queuing: {handSize: 11}}}}}
    - [Invalid spec.limited.lendablePercent, Invalid spec.limited.limitResponse.queuing.handSize]

- at: /apis/resource.k8s.io/v1/namespaces/default/resourceclaims
  object: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: b}}]}}}
  defaults: {spec: {devices: {requests: [{exactly: {allocationMode: ExactCount, count: 1}}]}}}
  cells: ["sample", "pending"]
  create:
  - - {spec: {devices: {constraints: [{requests: [b], matchAttribute: model}], config: [{}]}}}
    - - 'Invalid spec.devices.constraints[0].matchAttribute'
      - 'Invalid spec.devices.constraints[0].requests[0]'
      - 'Required spec.devices.config[0].opaque'
  - - {spec: {devices: {requests: [{name: a}, {name: a, exactly: {selectors: [{cel: {}}], tolerations: [{effect: Odd}]}}]}}}
    - - 'Duplicate spec.devices.requests[1].name'
      - 'Invalid spec.devices.requests[1].exactly.selectors[0].cel.expression'
      - 'NotSupported spec.devices.requests[1].exactly.tolerations[0].effect'
      - 'Required spec.devices.requests[0]'
      - 'Required spec.devices.requests[1].exactly.deviceClassName'
  update:
  - [{spec: {devices: null}}, [Invalid spec]]
  status:
  - - {reservedFor: [{}], devices: [{driver: a, pool: b, device: c}]}
    - - Forbidden status.reservedFor
      - 'Invalid status.devices[0]'
      - 'Required status.reservedFor[0].name'
      - 'Required status.reservedFor[0].resource'
      - 'Required status.reservedFor[0].uid'

- at: /apis/resource.k8s.io/v1/resourceslices
  object: {spec: {driver: example.com, nodeName: a, pool: {name: b, resourceSliceCount: 1}, perDeviceNodeSelection: true}}
  defaults: {spec: {perDeviceNodeSelection: null}}
  cells: ["sample", "a", "example.com", "b"]
  create:
  - - {spec: {allNodes: true, devices: [{name: a, attributes: {1a: {}, b: {version: "1.02.3"}}}]}}
    - - Invalid spec
      - 'Invalid spec.devices[0].attributes[1a]'
      - 'Invalid spec.devices[0].attributes[b].version'
      - 'Required spec.devices[0].attributes[1a]'
