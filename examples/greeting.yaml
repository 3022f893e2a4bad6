apiVersion: example.coracle.dev/v1
kind: Greeting
metadata:
  name: ada
spec:
  to: Ada
