apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  colour: green
  size: large
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: server
          image: registry.example/server:1
        - name: sidecar
          image: registry.example/sidecar:1
