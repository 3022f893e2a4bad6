# A sample `of` a kind is created with `given` merged in, and comes back with what `has` names. Null means absent.
- of: pods
  given: {spec: {terminationGracePeriodSeconds: -5, hostnameOverride: a, volumes: [{name: v, image: {reference: a}}]}}
  has: {spec: {terminationGracePeriodSeconds: 1, hostnameOverride: null, volumes: null},
    status: {qosClass: BestEffort}}
- of: pods
  given: {spec: {containers: [{name: a, image: a, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}
  has: {spec: {containers: [{resources: {requests: {cpu: '1', memory: 1Gi}}}]}, status: {qosClass: Guaranteed}}
- of: pods
  given: {spec: {resources: {limits: {cpu: 4, memory: 1Gi}}, containers: [{name: a, image: a,
    resources: {requests: {cpu: 1}}}], initContainers: [{name: b, image: a, restartPolicy: Always,
    resources: {requests: {cpu: 500m}}}, {name: c, image: a, resources: {requests: {cpu: 2}}}]}}
  has: {spec: {resources: {requests: {cpu: 2500m, memory: 1Gi}}}, status: {qosClass: Burstable}}
- of: pods
  given: {metadata: {labels: {a: b}}, spec: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: z,
    whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [a, c]}]}}
  has: {spec: {topologySpreadConstraints: [{labelSelector: {matchExpressions: [{key: a, operator: In,
    values: [b]}]}}]}}
- of: pods
  given: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/app: localhost/p}}}
  has: {spec: {containers: [{securityContext: {appArmorProfile: {type: Localhost, localhostProfile: p}}}]}}
- of: pods
  given: {status: {phase: Running, qosClass: Burstable}}
  has: {status: {phase: Pending, qosClass: Burstable}}
- of: daemonsets
  given: {spec: {updateStrategy: {type: OnDelete, rollingUpdate: {}}}}
  has: {spec: {updateStrategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0}}}}
- of: replicationcontrollers
  given: {}
  has: {metadata: {labels: {app: a}}, spec: {replicas: 1, selector: {app: a}}}
- of: statefulsets
  given: {spec: {volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce],
    resources: {requests: {storage: 1}}}}]}}
  has: {spec: {volumeClaimTemplates: [{kind: PersistentVolumeClaim, spec: {volumeMode: Filesystem},
    status: {phase: Pending}}]}}
- of: jobs
  given: {metadata: {name: j}, spec: {template: {metadata: {labels: {a: b}}}}}
  has: {metadata: {labels: {a: b, job-name: j}}}
- of: jobs
  given: {metadata: {labels: {a: b}}, spec: {template: {metadata: {labels: {a: b}}}}}
  has: {metadata: {labels: {job-name: null}}}
- of: horizontalpodautoscalers
  given: {spec: {behavior: {scaleUp: {tolerance: 1}}}}
  has: {spec: {behavior: {scaleUp: {tolerance: null, selectPolicy: Max}, scaleDown: {policies: [{type: Percent,
    value: 100}]}}}}
