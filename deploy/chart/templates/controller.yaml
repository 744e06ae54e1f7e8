{{- $controller := .Values.controller -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpusteward-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpusteward.labels" . | nindent 4 }}
spec:
  replicas: {{ $controller.replicas }}
  selector:
    matchLabels: {{- include "gpusteward.selector" . | nindent 6 }}
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels: {{- include "gpusteward.labels" . | nindent 8 }}
        app.kubernetes.io/component: controller
        {{- with $controller.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations: {{- toYaml $controller.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: gpusteward-controller
      {{- /* Were it kept off by its own taint or cordon, nothing would ever lift that. */}}
      {{- $tolerations := $controller.tolerations | default list }}
      {{- range list .Values.gate.key "node.kubernetes.io/unschedulable" }}
      {{- $tolerations = append $tolerations (dict "key" . "operator" "Exists") }}
      {{- end }}
      {{- include "gpusteward.placement" (list . (set (deepCopy $controller) "tolerations" $tolerations)) | nindent 6 }}
      containers:
        - name: controller
          image: {{ include "gpusteward.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --namespace={{ .Release.Namespace }}
            - --identity=$(POD_NAME)
            - --driver-service-account=gpusteward-driver
            {{- include "gpusteward.flags" (list $controller "evictLost" "evictLostEmptydirData") | nindent 12 }}
            - --listen=:{{ .Values.metrics.port }}
          {{- include "gpusteward.serving" . | nindent 10 }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          securityContext: {{- include "gpusteward.unprivileged" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml $controller.resources | nindent 12 }}
