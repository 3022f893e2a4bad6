apiVersion: helm.example.com/v1
kind: Gadget
metadata:
  name: {{ .Release.Name }}
spec:
  size: {{ .Values.size }}
  {{- with .Values.colour }}
  colour: {{ . }}
  {{- end }}
