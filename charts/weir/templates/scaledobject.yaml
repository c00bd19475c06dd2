{{- if .Values.keda.enabled }}
{{- $keda := .Values.keda }}
{{- if not .Values.config.pipelines }}
{{- fail "keda scales on the lag of config.pipelines, and there are none" }}
{{- else if gt (int $keda.minReplicas) (int $keda.maxReplicas) }}
{{- fail "keda.minReplicas is over keda.maxReplicas" }}
{{- end }}
{{- /* The lag of a pipeline that uses load jobs rises for a whole interval, whose seconds are noted here by its name. */}}
{{- $intervals := dict }}
{{- $quietFor := 600 }}
{{- range .Values.config.pipelines }}
{{- if .load }}
{{- $every := .load.every | default "5m" | toString | replace "1d" "24h" }}
{{- if not (regexMatch `^([0-9.]+(ms|s|m|h))+$` $every) }}
{{- fail (printf "KEDA's threshold needs load.every of pipeline %v spelled out, as in 5m" .name) }}
{{- end }}
{{- $start := toDate "2006-01-02" "2000-01-01" }}
{{- $seconds := sub (dateModify $every $start | unixEpoch) (unixEpoch $start) }}
{{- $_ := set $intervals (toString .name) $seconds }}
{{- $quietFor = max $quietFor (min (mul 2 $seconds) 3600) }}
{{- end }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "weir.fullname" . }}
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    kind: {{ include "weir.kind" . }}
    name: {{ include "weir.fullname" . }}
  minReplicaCount: {{ int $keda.minReplicas }}
  maxReplicaCount: {{ int $keda.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each step is a rebalance.
        scaleDown:
          stabilizationWindowSeconds: {{ $quietFor }}
          policies: [{type: Pods, value: 1, periodSeconds: 300}]
  triggers:
    {{- range .Values.config.pipelines }}
    {{- $kafka := .kafka | default $.Values.config.kafka | default dict }}
    {{- /* More pods do not help a partition that is held, so its lag is left out. */}}
    {{- $trigger := dict
      "bootstrapServers" (join "," $kafka.brokers)
      "consumerGroup" (.group | default (printf "weir-%s" (toString .name)) | toString)
      "lagThreshold" (int64 $keda.lagThreshold | toString)
      "offsetResetPolicy" (ternary "latest" "earliest" (eq (toString .start) "latest"))
      "excludePersistentLag" "true" }}
    {{- /* Between two jobs the offsets stand still, so that is no sign of a hold. */}}
    {{- if .load }}
    {{- $_ := set $trigger "lagThreshold" (add $keda.lagThreshold (mul $keda.loadedPerSecond (get $intervals (toString .name))) | toString) }}
    {{- $_ := set $trigger "excludePersistentLag" "false" }}
    {{- end }}
    {{- /* Without a topic, KEDA takes those in which the group has offsets. */}}
    {{- if eq (len (.topics | default list)) 1 }}
    {{- $_ := set $trigger "topic" (first .topics | toString) }}
    {{- end }}
    {{- if not $keda.authenticationRef }}
    {{- $tlsIsMapping := kindIs "map" $kafka.tls }}
    {{- if or $kafka.sasl (and $tlsIsMapping $kafka.tls) }}
    {{- fail (printf "KEDA cannot use the credentials of pipeline %v; name a TriggerAuthentication in keda.authenticationRef" .name) }}
    {{- else if or $tlsIsMapping $kafka.tls }}
    {{- $_ := set $trigger "tls" (ternary (toString $kafka.tls) "enable" (contains "${" (toString $kafka.tls))) }}
    {{- end }}
    {{- end }}
    {{- $trigger = mergeOverwrite $trigger ($keda.metadata | default dict) }}
    {{- range $key, $value := $trigger }}
    {{- if contains "${" $value }}
    {{- fail (printf "KEDA does not expand the config's variables; spell the value out there, or set keda.metadata.%s" $key) }}
    {{- end }}
    {{- end }}
    - type: kafka
      metadata: {{- toYaml $trigger | nindent 8 }}
      {{- with $keda.authenticationRef }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
    {{- end }}
{{- end }}
