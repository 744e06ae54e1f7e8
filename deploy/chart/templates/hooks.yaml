{{- /*
Two Jobs do what Helm does not. Before an upgrade, one applies the CRDs and the changes to the policy. Before
uninstalling, the other frees the nodes that the controller had tainted or cordoned.
*/ -}}
{{- define "gpusteward.hook" -}}
{{- $root := first . -}}
labels: {{- include "gpusteward.labels" $root | nindent 2 }}
annotations:
  helm.sh/hook: {{ index . 1 }}
  helm.sh/hook-weight: {{ index . 2 | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpusteward-upgrade
  namespace: {{ .Release.Namespace | quote }}
  {{- include "gpusteward.hook" (list . "pre-upgrade" -1) | nindent 2 }}
data:
  {{- (.Files.Glob "crds/*").AsConfig | nindent 2 }}
  {{- if .Values.policy.create }}
  policy.json: {{ include "gpusteward.policySpec" . | quote }}
  {{- end }}
{{- range $action, $hook := dict "upgrade" "pre-upgrade" "uninstall" "pre-delete" }}
{{- $name := printf "gpusteward-%s" $action }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- include "gpusteward.hook" (list $ $hook -1) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  {{- include "gpusteward.hook" (list $ $hook -1) | nindent 2 }}
rules:
  {{- if eq $action "upgrade" }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [gpunodes.gpusteward.io, gpupolicies.gpusteward.io]
    verbs: [get, update]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [create]
  - apiGroups: [gpusteward.io]
    resources: [gpupolicies]
    verbs: [get, create, update]
  {{- else }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingadmissionpolicybindings]
    resourceNames: [gpusteward-gate]
    verbs: [delete]
  - apiGroups: [apps]
    resources: [deployments, daemonsets]
    resourceNames: [gpusteward-controller, gpusteward-agent]
    verbs: [delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [nodes, nodes/status]
    verbs: [list, patch]
  - apiGroups: [gpusteward.io]
    resources: [gpunodes, gpupolicies]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  {{- include "gpusteward.hook" (list $ $hook -1) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- include "gpusteward.hook" (list $ $hook 0) | nindent 2 }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- include "gpusteward.labels" $ | nindent 8 }}
        app.kubernetes.io/component: hook
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- /* Every node may be cordoned or gated, by us. */}}
      {{- $tolerations := concat ($.Values.controller.tolerations | default list) (list (dict "key" "node.kubernetes.io/unschedulable" "operator" "Exists") (dict "key" $.Values.gate.key "operator" "Exists")) }}
      {{- include "gpusteward.placement" (list $ (set (deepCopy $.Values.controller) "tolerations" $tolerations)) | nindent 6 }}
      containers:
        - name: hook
          image: {{ include "gpusteward.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [hook, {{ $action }}, "--namespace={{ $.Release.Namespace }}"]
          securityContext: {{- include "gpusteward.unprivileged" $ | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson $.Values.controller.resources }}
          {{- if eq $action "upgrade" }}
          volumeMounts:
            - {name: chart, mountPath: /chart}
      volumes:
        - {name: chart, configMap: {name: gpusteward-upgrade}}
          {{- end }}
{{- end }}
