apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notices.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Notice, plural: notices}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: notices, name: operator, path: /convert}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [lines]
              properties:
                title: {type: string}
                lines: {type: array, minItems: 1, items: {type: string}}
            status:
              type: object
              properties:
                publishedGeneration: {type: integer, format: int64}
    - name: v1alpha1
      served: true
      storage: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [body]
              properties:
                title: {type: string}
                body: {type: string}
            status:
              type: object
              properties:
                publishedGeneration: {type: integer, format: int64}
