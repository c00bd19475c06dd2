{{- $resources := deepCopy (.Values.resources | default dict) }}
{{- if include "weir.scratchLimit" . }}
{{- $resources = merge $resources (dict "requests" (dict "ephemeral-storage" .Values.scratch.size)) }}
{{- end }}
{{- $env := .Values.env | default list }}
{{- if .Values.staticMembership.enabled }}
{{- $env = append $env (dict "name" "WEIR_INSTANCE_ID" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.name"))) }}
{{- end }}
{{- if .Values.rack.enabled }}
{{- $env = append $env (dict "name" "WEIR_RACK" "valueFrom" (dict "fieldRef" (dict "fieldPath" (printf "metadata.labels['%s']" .Values.rack.podLabel)))) }}
{{- end }}
apiVersion: apps/v1
kind: {{ include "weir.kind" . }}
metadata:
  name: {{ include "weir.fullname" . }}
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  {{- if .Values.staticMembership.enabled }}
  serviceName: {{ include "weir.fullname" . }}
  # Pods start side by side, and are still replaced one at a time.
  podManagementPolicy: Parallel
  {{- else }}
  # One pod at a time, and the new one is in its group before the old one leaves.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- end }}
  selector:
    matchLabels: {{- include "weir.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "weir.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "weir.fixedAtStart" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "weir.serviceAccountName" . }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ include "weir.gracePeriodSeconds" . }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: weir
          image: {{ include "weir.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, -c, /etc/weir/weir.yaml]
          # So that other commands find the config under kubectl exec.
          workingDir: /etc/weir
          ports:
            - name: http
              containerPort: 9464
          {{- with $env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/weir, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            {{- if .Values.token.existingSecret }}
            - {name: token, mountPath: /etc/weir-token, readOnly: true}
            {{- end }}
            {{- range $i, $name := .Values.secrets }}
            - {name: secret-{{ $i }}, mountPath: /etc/weir-secrets/{{ $name }}, readOnly: true}
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          projected:
            sources:
              {{- with .Values.schemas.existingConfigMap }}
              - configMap: {name: {{ quote . }}}
              {{- end }}
              {{- with .Values.schemas.files }}
              - configMap:
                  name: {{ include "weir.fullname" $ }}-schemas
                  items:
                    {{- range $path, $_ := . }}
                    - {key: {{ include "weir.schemaKey" $path | quote }}, path: {{ quote $path }}}
                    {{- end }}
              {{- end }}
              # Last, so that no other weir.yaml can take its place.
              - configMap: {name: {{ include "weir.fullname" . }}}
        - name: scratch
          emptyDir: {sizeLimit: {{ quote .Values.scratch.size }}}
        {{- with .Values.token.existingSecret }}
        - name: token
          secret:
            secretName: {{ quote . }}
            items: [{key: {{ quote $.Values.token.key }}, path: token}]
        {{- end }}
        {{- range $i, $name := .Values.secrets }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $name }}}
        {{- end }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- range $key := list "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
