- at: /apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations
  object: {webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b}}}]}
  defaults: {webhooks: [{failurePolicy: Fail, timeoutSeconds: 10, reinvocationPolicy: Never, clientConfig: {service: {port: 443}}}]}
  cells: ["sample", 1]
  create:
  - - {webhooks: [{}]}
    - - 'Required webhooks[0].admissionReviewVersions'
      - 'Required webhooks[0].clientConfig'
      - 'Required webhooks[0].name'
      - 'Required webhooks[0].sideEffects'
  - - {webhooks: [{name: a.b, sideEffects: Some, admissionReviewVersions: [v2], timeoutSeconds: 31, clientConfig: {url: "http://a"}}]}
    - - 'Invalid webhooks[0].admissionReviewVersions'
      - 'Invalid webhooks[0].clientConfig.url'
      - 'Invalid webhooks[0].name'
      - 'Invalid webhooks[0].timeoutSeconds'
      - 'NotSupported webhooks[0].sideEffects'
  - - {webhooks: [{clientConfig: {url: "https://a:b"}, matchConditions: [{name: a, expression: "("}, {name: a}]}]}
    - - 'Duplicate webhooks[0].matchConditions[1].name'
      - 'Invalid webhooks[0].matchConditions[0].expression'
      - 'Required webhooks[0].admissionReviewVersions'
      - 'Required webhooks[0].clientConfig.url'
      - 'Required webhooks[0].matchConditions[1].expression'
      - 'Required webhooks[0].name'
      - 'Required webhooks[0].sideEffects'
  - - {webhooks: [{clientConfig: {service: {name: a, path: /a//b}}, rules: [{operations: ["*", GET], resources: [a/*, a/b]}]}]}
    - - 'Invalid webhooks[0].clientConfig.service.path'
      - 'Invalid webhooks[0].rules[0].operations'
      - 'Invalid webhooks[0].rules[0].resources[1]'
      - 'NotSupported webhooks[0].rules[0].operations[1]'
      - 'Required webhooks[0].admissionReviewVersions'
      - 'Required webhooks[0].clientConfig.service.name'
      - 'Required webhooks[0].name'
      - 'Required webhooks[0].rules[0].apiGroups'
      - 'Required webhooks[0].rules[0].apiVersions'
      - 'Required webhooks[0].sideEffects'

- at: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies
  object: {spec: {validations: [{expression: "true"}], matchConstraints: {resourceRules: [{apiGroups: [a], apiVersions: [v1], operations: [CREATE], resources: [b]}]}}}
  defaults: {spec: {failurePolicy: Fail, matchConstraints: {matchPolicy: Equivalent, resourceRules: [{scope: "*"}]}}}
  cells: ["sample", 1, "<unset>"]
  create:
  - - {spec: {validations: null, matchConstraints: null, paramKind: {apiVersion: a/}}}
    - - Invalid spec.paramKind.apiVersion
      - Required spec.auditAnnotations
      - Required spec.matchConstraints
      - Required spec.paramKind.kind
      - Required spec.validations
  - - {spec: {validations: [{message: "a\nb", reason: Rude}], variables: [{name: in, expression: "1"}]}}
    - - 'Invalid spec.validations[0].message'
      - 'Invalid spec.variables[0].name'
      - 'NotSupported spec.validations[0].reason'
      - 'Required spec.validations[0].expression'
  - - {spec: {auditAnnotations: [{key: a/b, valueExpression: "null"}, {key: a/b}]}}
    - - 'Duplicate spec.auditAnnotations[1].key'
      - 'Invalid spec.auditAnnotations[0].key'
      - 'Invalid spec.auditAnnotations[1].key'
      - 'Required spec.auditAnnotations[1].valueExpression'

- at: /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings
  object: {spec: {policyName: a, validationActions: [Deny], paramRef: {name: b, parameterNotFoundAction: Deny}}}
  defaults: {metadata: {generation: 1}}
  cells: ["sample", "a", "*/b"]
  create:
  - - {spec: {policyName: null, validationActions: [Deny, Warn], paramRef: {selector: {}, parameterNotFoundAction: null}}}
    - - Forbidden spec.paramRef.name
      - Forbidden spec.paramRef.selector
      - Invalid spec.validationActions
      - Required spec.paramRef.parameterNotFoundAction
      - Required spec.policyName
