{{- /*
A hook, so that Helm does not own it: an upgrade or a rollback must not put the driver back to the version
in the values, and uninstalling must leave it for the drivers that go on running.
*/ -}}
{{- $exists := and (.Capabilities.APIVersions.Has "gpusteward.io/v1alpha1/GPUPolicy") (lookup "gpusteward.io/v1alpha1" "GPUPolicy" "" "default") }}
{{- if and .Values.policy.create .Release.IsInstall (not $exists) }}
apiVersion: gpusteward.io/v1alpha1
kind: GPUPolicy
metadata:
  name: default
  annotations:
    helm.sh/hook: pre-install
    gpusteward.io/chart-spec: {{ include "gpusteward.policySpec" . | quote }}
spec: {{ include "gpusteward.policySpec" . }}
{{- end }}
