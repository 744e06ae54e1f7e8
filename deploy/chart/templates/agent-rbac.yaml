apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpusteward-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpusteward.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpusteward-agent
  labels: {{- include "gpusteward.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [gpusteward.io]
    resources: [gpunodes]
    verbs: [list, watch, create, patch]
  - apiGroups: [gpusteward.io]
    resources: [gpunodes/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpusteward-agent
  labels: {{- include "gpusteward.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpusteward-agent
subjects:
  - kind: ServiceAccount
    name: gpusteward-agent
    namespace: {{ .Release.Namespace | quote }}
