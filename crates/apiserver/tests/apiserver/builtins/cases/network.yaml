- at: /api/v1/namespaces/default/services
  object: {spec: {clusterIP: 10.96.0.77, selector: {app: a}, ports: [{port: 80}]}}
  defaults: {spec: {type: ClusterIP, ipFamilies: [IPv4], sessionAffinity: None, ports: [{protocol: TCP, targetPort: 80}]}}
  cells: ["sample", "ClusterIP", "10.96.0.77", "<none>", "80/TCP", "app=a"]
  create:
  - [{spec: {ports: null}}, [Required spec.ports]]
  - - {spec: {ports: [{port: 80}, {port: 80, targetPort: a_b, appProtocol: "?"}]}}
    - - 'Duplicate spec.ports[1]'
      - 'Invalid spec.ports[1].appProtocol'
      - 'Invalid spec.ports[1].targetPort'
      - 'Required spec.ports[0].name'
      - 'Required spec.ports[1].name'
  - - {spec: {ports: [{port: 0, protocol: ICMP, nodePort: 30001}]}}
    - - 'Forbidden spec.ports[0].nodePort'
      - 'Invalid spec.ports[0].port'
      - 'Invalid spec.ports[0].targetPort'
      - 'NotSupported spec.ports[0].protocol'
  - [{spec: {type: NodePort, ports: [{port: 80, nodePort: 70000}]}}, []]
  - [{spec: {type: NodePort, clusterIP: None}}, ['Invalid spec.clusterIPs[0]']]
  - [{spec: {type: ExternalName}}, [Forbidden spec.clusterIPs, Required spec.externalName]]
  - - {spec: {type: ExternalName, clusterIP: null, externalName: a.example., externalIPs: [192.0.2.1]}}
    - ['spec.externalIPs is ignored when spec.type is "ExternalName"']
  - - {spec: {clusterIPs: [10.96.0.78], ipFamilies: [IPv6, IPv6]}}
    - ['Duplicate spec.ipFamilies[1]', Invalid spec.clusterIPs, 'Invalid spec.clusterIPs[0]']
  - [{spec: {clusterIP: "fd00::1"}}, ['Invalid spec.clusterIPs[0]']]
  - [{spec: {ipFamilyPolicy: RequireDualStack}}, [Invalid spec.ipFamilyPolicy]]
  - [{spec: {ipFamilies: [IPv4, IPv6]}}, [Invalid spec.ipFamilyPolicy]]
  - - {spec: {externalIPs: [127.0.0.1, nonsense, "fe80::1"]}}
    - ['Invalid spec.externalIPs[0]', 'Invalid spec.externalIPs[1]', 'Invalid spec.externalIPs[2]']
  - - {spec: {externalIPs: [192.000.2.1, "2001:DB8::1"]}}
    - - 'spec.externalIPs[0]: non-standard IP address "192.000.2.1" will be considered invalid in a future Kubernetes release: use "192.0.2.1"'
      - 'spec.externalIPs[1]: IPv6 address "2001:DB8::1" should be in RFC 5952 canonical format ("2001:db8::1")'
  - - {spec: {sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 0}}}}
    - [Invalid spec.sessionAffinityConfig.clientIP.timeoutSeconds]
  - - {spec: {externalTrafficPolicy: Local, healthCheckNodePort: 30002, trafficDistribution: Near}}
    - [Invalid spec.externalTrafficPolicy, Invalid spec.healthCheckNodePort, NotSupported spec.trafficDistribution]
  - - {spec: {loadBalancerClass: a, allocateLoadBalancerNodePorts: true, loadBalancerSourceRanges: [x]}}
    - - Forbidden spec.LoadBalancerSourceRanges
      - Forbidden spec.allocateLoadBalancerNodePorts
      - Forbidden spec.loadBalancerClass
      - 'Invalid spec.LoadBalancerSourceRanges[0]'
  - - {spec: {type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.1/24]}}
    - - 'spec.loadBalancerSourceRanges[0]: CIDR value "192.0.2.1/24" is ambiguous in this context (should be "192.0.2.0/24" or "192.0.2.1/32"?)'
  update:
  - [{spec: {clusterIP: 10.96.0.78}}, ['Invalid spec.clusterIPs[0]']]
  - [{spec: {clusterIP: None}}, ['Invalid spec.clusterIPs[0]']]
  - [{spec: {clusterIP: null, clusterIPs: null, ipFamilyPolicy: PreferDualStack}}, []]
  status:
  - [{loadBalancer: {ingress: [{ip: 192.0.2.1}]}}, [Forbidden status.loadBalancer.ingress]]

- at: /api/v1/namespaces/default/services
  object: {spec: {clusterIP: None}}
  defaults: {spec: {clusterIPs: [None], ipFamilies: [IPv4, IPv6], ipFamilyPolicy: RequireDualStack}}
  cells: ["sample", "ClusterIP", "None", "<none>", "<none>", "<none>"]
  create:
  - [{spec: {sessionAffinity: ClientIP}}, [spec.SessionAffinity is ignored for headless services]]
  update:
  - [{spec: {ipFamilies: [IPv6]}}, [Invalid spec.ipFamilyPolicy]]

- at: /api/v1/namespaces/default/services
  object: {spec: {type: ExternalName, externalName: example.com, internalTrafficPolicy: Local}}
  defaults: {spec: {clusterIP: null, internalTrafficPolicy: null}}
  cells: ["sample", "ExternalName", "<none>", "example.com", "<none>", "<none>"]
  update:
  - [{spec: {type: ClusterIP}}, [Required spec.ports]]

- at: /api/v1/namespaces/default/endpoints
  object: {subsets: [{addresses: [{ip: 192.0.2.1}, {ip: "2001:db8::1"}], ports: [{name: a, port: 1}, {name: b, port: 2}]}]}
  defaults: {subsets: [{ports: [{protocol: TCP}, {protocol: TCP}]}]}
  cells: ["sample", "192.0.2.1:1,[2001:db8::1]:1,192.0.2.1:2 + 1 more..."]
  create:
  - - {subsets: [{ports: [{port: 1}, {port: 65536}]}]}
    - - 'Invalid subsets[0].ports[1].port'
      - 'Required subsets[0]'
      - 'Required subsets[0].ports[0].name'
      - 'Required subsets[0].ports[1].name'
  - - {subsets: [{notReadyAddresses: [{ip: 0.0.0.0, hostname: a.b}, {ip: 224.0.0.1}]}]}
    - - 'Invalid subsets[0].notReadyAddresses[0].hostname'
      - 'Invalid subsets[0].notReadyAddresses[0].ip'
      - 'Invalid subsets[0].notReadyAddresses[1].ip'

- at: /apis/discovery.k8s.io/v1/namespaces/default/endpointslices
  object: {addressType: IPv4, endpoints: [{addresses: [192.0.2.1], deprecatedTopology: {a: b}}], ports: [{port: 80}]}
  defaults: {endpoints: [{deprecatedTopology: null}], ports: [{name: "", protocol: TCP}]}
  cells: ["sample", "IPv4", "80", "192.0.2.1"]
  create:
  - [{addressType: null, ports: [{}, {}]}, ['Duplicate ports[1].name', Required addressType]]
  - - {addressType: IPv6, endpoints: [{addresses: [192.0.2.1, "2001:DB8::1"]}, {}]}
    - ['Invalid endpoints[0].addresses', 'Invalid endpoints[0].addresses[1]', 'Required endpoints[1].addresses']
  - [{addressType: FQDN, endpoints: [{addresses: [a.example]}]}, ['spec.addressType: FQDN endpoints are deprecated']]
  - - {endpoints: [{addresses: [192.0.2.1], hints: {forZones: [{name: a}, {name: a}], forNodes: [{name: A}]}}]}
    - ['Duplicate endpoints[0].hints.forZones[1].name', 'Invalid endpoints[0].hints.forNodes[0].name']
  update:
  - [{addressType: IPv6}, [Invalid addressType]]

- at: /apis/networking.k8s.io/v1/namespaces/default/ingresses
  object: {spec: {rules: [{host: "*.example.com"}], tls: [{}], defaultBackend: {service: {name: a, port: {name: web}}}}}
  defaults: {metadata: {generation: 1}}
  cells: ["sample", "<none>", "*.example.com", "", "80, 443"]
  create:
  - [{spec: {rules: null, defaultBackend: null}}, [Invalid spec]]
  - - {spec: {rules: [{host: 192.0.2.1, http: {}}], tls: [{hosts: ["a.*"], secretName: A}]}}
    - - 'Invalid spec.rules[0].host'
      - 'Invalid spec.tls[0].hosts[0]'
      - 'Invalid spec.tls[0].secretName'
      - 'Required spec.rules[0].http.paths'
  - - {spec: {rules: [{http: {paths: [{}, {path: /a/../b, pathType: Prefix}]}}]}}
    - - 'Invalid spec.rules[0].http.paths[1].backend'
      - 'Invalid spec.rules[0].http.paths[1].path'
      - 'Required spec.rules[0].http.paths[0].pathType'
  - - {spec: {defaultBackend: {service: {name: 1a, port: {number: 80}}}}}
    - [Invalid spec.defaultBackend, Invalid spec.defaultBackend.service.name]
  - - {metadata: {annotations: {kubernetes.io/ingress.class: a}}}
    - ['annotation "kubernetes.io/ingress.class" is deprecated, please use ''spec.ingressClassName'' instead']
  - - {metadata: {annotations: {kubernetes.io/ingress.class: a}}, spec: {ingressClassName: b}}
    - [Invalid annotations.kubernetes.io/ingress.class]
  status:
  - - {loadBalancer: {ingress: [{ip: a, hostname: 192.0.2.1}]}}
    - ['Invalid status.loadBalancer.ingress[0].hostname', 'Invalid status.loadBalancer.ingress[0].ip']

- at: /apis/networking.k8s.io/v1/ingressclasses
  object: {spec: {controller: example.com/a, parameters: {apiGroup: example.com, kind: Tuning, name: a}}}
  defaults: {spec: {parameters: {scope: Cluster}}}
  cells: ["sample", "example.com/a", "Tuning.example.com/a"]
  create:
  - - {spec: {controller: a, parameters: {scope: Namespace}}}
    - [Invalid spec.controller, Required spec.parameters.namespace]
  update:
  - - {spec: {controller: example.com/b, parameters: {namespace: a}}}
    - [Forbidden spec.parameters.namespace, Invalid spec.controller]

- at: /apis/networking.k8s.io/v1/namespaces/default/networkpolicies
  object: {spec: {podSelector: {matchLabels: {a: b}}, egress: [{ports: [{port: 80}]}]}}
  defaults: {spec: {policyTypes: [Ingress, Egress], egress: [{ports: [{protocol: TCP}]}]}}
  cells: ["sample", "a=b"]
  create:
  - - {spec: {egress: [{ports: [{port: 80, endPort: 79}, {port: web, endPort: 1}], to: [{}]}]}}
    - - 'Invalid spec.egress[0].ports[0].endPort'
      - 'Invalid spec.egress[0].ports[1].endPort'
      - 'Required spec.egress[0].to[0]'
  - - {spec: {ingress: [{from: [{podSelector: {}, ipBlock: {cidr: 10.0.0.0/8, except: [10.0.0.0/8, x]}}]}]}}
    - - 'Forbidden spec.ingress[0].from[0]'
      - 'Invalid spec.ingress[0].from[0].ipBlock.except[0]'
      - 'Invalid spec.ingress[0].from[0].ipBlock.except[1]'
  - - {spec: {podSelector: {matchExpressions: [{key: a, operator: In}]}, policyTypes: [Both]}}
    - ['NotSupported spec.policyTypes[0]', 'Required spec.podSelector.matchExpressions[0].values']
  - - {spec: {egress: [{to: [{ipBlock: {cidr: 010.0.0.0/8}}]}]}}
    - - 'spec.egress[0].to[0].ipBlock.cidr: non-standard CIDR value "010.0.0.0/8" will be considered invalid in a future Kubernetes release: use "10.0.0.0/8"'
