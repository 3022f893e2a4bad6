- at: /api/v1/namespaces/default/persistentvolumeclaims
  object: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSource: {kind: PersistentVolumeClaim, name: a}}}
  defaults: {spec: {volumeMode: Filesystem, dataSourceRef: {name: a}}, status: {phase: Pending}}
  cells: ["sample", "Pending", "", "", "", "", "<unset>", "Filesystem"]
  create:
  - [{spec: {accessModes: null, resources: null}}, [Required spec.accessModes, 'Required spec.resources[storage]']]
  - - {spec: {accessModes: [ReadWriteOncePod, ReadOnlyMany], resources: {requests: {storage: "0"}}}}
    - [Forbidden spec.accessModes, 'Invalid spec.resources[storage]']
  - [{spec: {dataSourceRef: {kind: Pod, name: b}}}, [Invalid spec, Invalid spec.dataSourceRef]]
  - - {spec: {dataSource: {kind: Pod}, resources: {requests: {storage: 1500m}}}}
    - ['spec.resources.requests[storage]: fractional byte value "1500m" is invalid, must be an integer']
  update:
  - [{spec: {resources: {requests: {storage: 2Gi}}}}, [Forbidden spec]]
  - [{spec: {resources: {requests: {storage: "1073741824"}}, volumeName: a, storageClassName: a}}, []]
  - [{spec: {volumeMode: Block}}, [Forbidden spec, Invalid volumeMode]]
  - - {metadata: {annotations: {volume.beta.kubernetes.io/storage-class: a}}}
    - [Invalid metadata.annotations.volume.beta.kubernetes.io/storage-class]
  status:
  - - {capacity: {storage: "-1"}, allocatedResources: {cpu: "1"}, allocatedResourceStatuses: {storage: Done}}
    - - 'Invalid status.capacity[storage]'
      - NotSupported status.allocatedResourceStatuses
      - NotSupported status.allocatedResources

- at: /api/v1/persistentvolumes
  object: {spec: {accessModes: [ReadWriteMany, ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /}, claimRef: {namespace: a, name: b}}}
  defaults: {spec: {persistentVolumeReclaimPolicy: Retain, volumeMode: Filesystem}, status: {phase: Pending}}
  cells: ["sample", "1Gi", "RWO,RWX", "Retain", "Pending", "a/b", "", "<unset>", "", "Filesystem"]
  create:
  - [{spec: {hostPath: null, capacity: null}}, [NotSupported spec.capacity, Required spec, Required spec.capacity]]
  - - {spec: {nfs: {}, persistentVolumeReclaimPolicy: Recycle}}
    - [Forbidden spec.nfs, Forbidden spec.persistentVolumeReclaimPolicy]
  - [{spec: {hostPath: null, local: {path: /a/..}}}, [Invalid spec.local.path, Required spec.nodeAffinity]]
  - - {spec: {hostPath: null, csi: {nodePublishSecretRef: {name: a}}, nodeAffinity: {required: {}}}}
    - - Invalid spec.csi.driver
      - Required spec.csi.driver
      - Required spec.csi.nodePublishSecretRef.namespace
      - Required spec.csi.volumeHandle
      - Required spec.nodeAffinity.required.nodeSelectorTerms
  - - {spec: {hostPath: null, iscsi: {iqn: iqn.2001, targetPortal: a, secretRef: {}}}}
    - [Invalid spec.iscsi.iqn, Required spec.iscsi.secretRef.name]
  - - {spec: {hostPath: null, rbd: {image: a, monitors: [a]}}}
    - ['spec.rbd: deprecated in v1.28, non-functional in v1.31+']
  update:
  - [{spec: {hostPath: {path: /a}, volumeMode: Block}}, [Forbidden spec.persistentvolumesource, Invalid volumeMode]]

- at: /api/v1/persistentvolumes
  object: {spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /a}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: beta.kubernetes.io/os, operator: Exists}]}]}}}}
  defaults: {spec: {volumeMode: Filesystem}}
  cells: ["sample", "1Gi", "RWO", "Retain", "Pending", "", "", "<unset>", "", "Filesystem"]
  update:
  - - {spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}}}
    - []
  - - {spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/arch, operator: Exists}]}]}}}}
    - [Invalid nodeAffinity]

- at: /apis/storage.k8s.io/v1/storageclasses
  object: {provisioner: example.com/a}
  defaults: {reclaimPolicy: Delete, volumeBindingMode: Immediate}
  cells: ["sample", "example.com/a", "Delete", "Immediate", false]
  create:
  - - {provisioner: null, reclaimPolicy: Recycle, parameters: {"": a}}
    - [Invalid parameters, NotSupported reclaimPolicy, Required provisioner]
  - - {allowedTopologies: [{}, {matchLabelExpressions: [{key: a, values: [b, b]}]}]}
    - - 'Duplicate allowedTopologies[0].matchLabelExpressions'
      - 'Duplicate allowedTopologies[1].matchLabelExpressions[0].values[1]'
  - - {allowedTopologies: [{matchLabelExpressions: [{key: beta.kubernetes.io/os, values: [linux]}]}]}
    - ['allowedTopologies[0].matchLabelExpressions[0].key: deprecated since v1.14; use "kubernetes.io/os" instead']
  update:
  - [{parameters: {a: b}, volumeBindingMode: WaitForFirstConsumer}, [Forbidden parameters, Invalid volumeBindingMode]]

- at: /apis/storage.k8s.io/v1/volumeattributesclasses
  object: {driverName: a, parameters: {a: b}}
  defaults: {driverName: a}
  cells: ["sample", "a"]
  update:
  - [{driverName: b, parameters: null}, [Forbidden driverName, Forbidden parameters, Required parameters]]

- at: /apis/storage.k8s.io/v1/csidrivers
  object: {spec: {nodeAllocatableUpdatePeriodSeconds: 1}}
  defaults: {spec: {attachRequired: true, fsGroupPolicy: ReadWriteOnceWithFSType, nodeAllocatableUpdatePeriodSeconds: null}}
  cells: ["sample", true, false, false, "<unset>", false, "Persistent"]
  create:
  - - {spec: {tokenRequests: [{expirationSeconds: 1}, {}], volumeLifecycleModes: [Brief]}}
    - - 'Duplicate spec.tokenRequests[1].audience'
      - 'Invalid spec.tokenRequests[0].expirationSeconds'
      - NotSupported spec.volumeLifecycleModes
  update:
  - [{spec: {attachRequired: false}}, [Invalid spec.attachedRequired]]

- at: /apis/storage.k8s.io/v1/volumeattachments
  object: {spec: {attacher: a, nodeName: b, source: {persistentVolumeName: c}}}
  defaults: {status: {attached: false}}
  cells: ["sample", "a", "c", "b", false]
  create:
  - [{spec: {attacher: null, source: null}}, [Invalid spec.attacher, Required spec.attacher, Required spec.source]]
  - - {spec: {source: {persistentVolumeName: null, inlineVolumeSpec: {storageClassName: a}}}}
    - - Forbidden spec.source.inlineVolumeSpec.storageClassName
      - Required spec.source.inlineVolumeSpec
      - Required spec.source.inlineVolumeSpec.accessModes
      - Required spec.source.inlineVolumeSpec.csi
  update:
  - [{spec: {nodeName: c}}, [Invalid spec]]

- at: /apis/storage.k8s.io/v1/csinodes
  object: {spec: {drivers: [{name: a, nodeID: b}]}}
  defaults: {spec: {drivers: [{topologyKeys: null}]}}
  cells: ["sample", 1]
  create:
  - - {spec: {drivers: [{name: a, allocatable: {count: -1}}, {name: a, nodeID: b, topologyKeys: [c, c]}]}}
    - - 'Duplicate spec.drivers[1]'
      - 'Duplicate spec.drivers[1].name'
      - 'Invalid spec.drivers[0].allocatable.count'
      - 'Required spec.drivers[0].nodeID'
