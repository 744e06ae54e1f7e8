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
      priorityClassName: {{ $agent.priorityClassName | quote }}
      # To see driver installers at work, and who holds a GPU.
      hostPID: true
      terminationGracePeriodSeconds: 10
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml $agent.nodeSelector | nindent 8 }}
      affinity: {{- toYaml $agent.affinity | nindent 8 }}
      tolerations: {{- toYaml $agent.tolerations | nindent 8 }}
      containers:
        - name: agent
          image: {{ include "gpusteward.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --node-name=$(NODE_NAME)
            - --host-root=/host
            {{- range $key := list "driverRoot" "kubeletDir" "stateDir" "libraries" "publishCount" "persistenceMode" "takeoverAfter" "scanInterval" "probeInterval" "probeTimeout" "verbose" }}
            {{- if hasKey $agent $key }}
            - {{ printf "--%s=%v" (kebabcase $key) (get $agent $key) | quote }}
            {{- end }}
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
