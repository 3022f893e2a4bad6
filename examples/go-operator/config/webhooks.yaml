# The rules name v1 only. The server converts a v1alpha1 Notice before it calls these.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: notices.example.com
webhooks:
  - name: default.notices.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: notices, name: operator, path: /mutate-example-com-v1-notice}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [example.com], apiVersions: [v1], resources: [notices]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: notices.example.com
webhooks:
  - name: validate.notices.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: notices, name: operator, path: /validate-example-com-v1-notice}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [example.com], apiVersions: [v1], resources: [notices]}
