apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpusteward-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpusteward.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpusteward-controller
  labels: {{- include "gpusteward.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  - apiGroups: [gpusteward.io]
    resources: [gpunodes]
    verbs: [get, list, watch]
  - apiGroups: [gpusteward.io]
    resources: [gpunodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpusteward-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpusteward.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [gpusteward-controller]
    verbs: [get, update, patch]
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: gpusteward-controller
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "gpusteward.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: gpusteward-controller
subjects:
  - kind: ServiceAccount
    name: gpusteward-controller
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
