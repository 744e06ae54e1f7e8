{{- $agent := .Values.agent -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpusteward-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpusteward.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "gpusteward.selector" . | nindent 6 }}
      app.kubernetes.io/component: agent
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # When either of two plugins for one resource leaves, the kubelet loses both.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      labels: {{- include "gpusteward.labels" . | nindent 8 }}
        app.kubernetes.io/component: agent
        {{- with $agent.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations: {{- toYaml $agent.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: gpusteward-agent
      # To see driver installers at work, and who holds a GPU.
      hostPID: true
      terminationGracePeriodSeconds: 10
      {{- include "gpusteward.placement" (list . $agent) | nindent 6 }}
      containers:
        - name: agent
          image: {{ include "gpusteward.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --node-name=$(NODE_NAME)
            - --host-root=/host
            {{- include "gpusteward.flags" (list $agent "driverRoot" "kubeletDir" "stateDir" "libraries" "publishCount" "persistenceMode" "takeoverAfter" "busRescanInterval" "evictLostAfter" "scanInterval" "probeInterval" "probeTimeout" "verbose") | nindent 12 }}
            {{- $mappings := list }}
            {{- range $vendor, $resource := $agent.drm }}
            {{- $mappings = append $mappings (printf "%s=%s" $vendor $resource) }}
            {{- end }}
            {{- with $mappings }}
            - {{ printf "--drm=%s" (join "," .) | quote }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
            {{- with $agent.seLinuxOptions }}
            seLinuxOptions: {{ toJson . }}
            {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml $agent.resources | nindent 12 }}
          volumeMounts:
            - name: host
              mountPath: /host
              # A driver container mounts its root after we have started.
              mountPropagation: HostToContainer
      volumes:
        - name: host
          hostPath:
            path: /
