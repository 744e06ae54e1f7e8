{{/* Names do not include the release's: a cluster can have only one gpusteward. */}}

{{- define "gpusteward.selector" -}}
app.kubernetes.io/name: gpusteward
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gpusteward.labels" -}}
{{ include "gpusteward.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "gpusteward.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}
