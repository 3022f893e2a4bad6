apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-hook
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback
    helm.sh/hook-delete-policy: hook-succeeded
stringData:
  revision: "{{ .Release.Revision }}"
