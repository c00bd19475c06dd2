{{/* The user's config, with the keys that follow from the pod. */}}
{{- define "weir.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- if not (or $config.pipelines $config.checks $config.watch) -}}
{{- fail "config has no pipelines, checks or watch; put your weir.yaml under config" -}}
{{- end -}}
{{- $_ := set $config "listen" "0.0.0.0:9464" -}}

{{- if or (hasKey $config "token") (hasKey $config "token_file") -}}
{{- fail "the chart sets the token; remove config.token and config.token_file, and name a Secret in token.existingSecret" -}}
{{- else if .Values.token.existingSecret -}}
{{- $_ := set $config "token_file" "/etc/weir-token/token" -}}
{{- else if $config.api -}}
{{- fail "config.api shows record values, so it needs a token; name a Secret in token.existingSecret" -}}
{{- else -}}
{{- $_ := set $config "api" false -}}
{{- end -}}

{{- $clusters := list $config.kafka -}}
{{- range $config.pipelines -}}
{{- $clusters = append $clusters .kafka -}}
{{- end -}}
{{- range compact $clusters -}}
{{- if .instance_id -}}
{{- fail "each pod needs an instance_id of its own that outlives it; remove the key from config, and set staticMembership.enabled" -}}
{{- else if $.Values.staticMembership.enabled -}}
{{- $_ := set . "instance_id" "${WEIR_INSTANCE_ID}" -}}
{{- end -}}
{{- if and $.Values.rack.enabled (not .rack) -}}
{{- $_ := set . "rack" "${WEIR_RACK:-}" -}}
{{- end -}}
{{- end -}}

{{- with include "weir.bufferMemory" . -}}
{{- $_ := set $config "memory" . -}}
{{- end -}}
{{- with include "weir.scratchLimit" . -}}
{{- $_ := set $config "scratch" (merge (dict "limit" .) ($config.scratch | default dict)) -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}

{{/* Takes a value's name and its size, as weir or Kubernetes spells one. */}}
{{- define "weir.bytes" -}}
{{- $size := last . -}}
{{- if or (kindIs "float64" $size) (kindIs "int64" $size) -}}
{{- int64 $size -}}
{{- else if regexMatch "^[0-9]+(\\.[0-9]+)? ?(k|M|G|Ki|Mi|Gi)?B?$" (toString $size) -}}
{{- $units := dict "" 1 "k" 1000 "M" 1000000 "G" 1000000000 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 -}}
{{- mulf (regexFind "[0-9.]+" $size) (get $units (regexFind "[kKMG]i?" $size)) | int64 -}}
{{- else -}}
{{- fail (printf "the chart works with %s, so it must be a literal size such as 512Mi" (first .)) -}}
{{- end -}}
{{- end -}}

{{/* The container's memory limit in bytes, or nothing. */}}
{{- define "weir.memoryLimit" -}}
{{- with ((.Values.resources).limits).memory -}}
{{- $limit := include "weir.bytes" (list "resources.limits.memory" .) -}}
{{- if lt (int64 $limit) 134217728 -}}
{{- fail "resources.limits.memory must be at least 128Mi" -}}
{{- end -}}
{{- $limit -}}
{{- end -}}
{{- end -}}

{{/* A third of the limit, as weir itself would take, unless the config has its own. */}}
{{- define "weir.bufferMemory" -}}
{{- with include "weir.memoryLimit" . | int64 -}}
{{- if not $.Values.config.memory -}}
{{- div . 3145728 }}MiB
{{- else if gt (mul 3 (include "weir.bytes" (list "config.memory" $.Values.config.memory))) (mul 2 .) -}}
{{- fail "config.memory is over two thirds of resources.limits.memory, so a backlog could get the pod killed; raise the limit, or leave config.memory out" -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Each check's share of the scratch volume, so that it is held before the pod is evicted. Nothing if it uses another. */}}
{{- define "weir.scratchLimit" -}}
{{- $own := .Values.config.scratch | default dict -}}
{{- if and .Values.config.checks (eq ($own.dir | default "/tmp") "/tmp") -}}
{{- $size := include "weir.bytes" (list "scratch.size" .Values.scratch.size) -}}
{{- $share := div (mul $size 4) (mul 5 (len .Values.config.checks)) -}}
{{- if not $own.limit -}}
{{- div $share 1048576 }}MiB
{{- else if gt (include "weir.bytes" (list "config.scratch.limit" $own.limit) | int64) $share -}}
{{- fail "the checks' config.scratch.limit adds up to over 80% of scratch.size, so the pod could be evicted; raise scratch.size" -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* The drain, and ten seconds to commit and leave the group. */}}
{{- define "weir.gracePeriodSeconds" -}}
{{- $drain := .Values.config.drain_timeout | default "20s" | toString -}}
{{- $part := "[0-9]+(\\.[0-9]+)?(ms|s|m|h|d)" -}}
{{- if not (regexMatch (printf "^(%s)+$" $part) $drain) -}}
{{- fail "config.drain_timeout sets the pod's grace period, so it must be a literal duration such as 45s" -}}
{{- end -}}
{{- $units := dict "ms" 0.001 "s" 1 "m" 60 "h" 3600 "d" 86400 -}}
{{- $seconds := 10 -}}
{{- range regexFindAll $part $drain -1 -}}
{{- $seconds = addf $seconds (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) -}}
{{- end -}}
{{- ceil $seconds | int -}}
{{- end -}}

{{/* The parts of the config that weir cannot reload. A change to them rolls the pods. */}}
{{- define "weir.fixedAtStart" -}}
{{- $config := include "weir.config" . | fromYaml -}}
{{- $fixed := pick $config "listen" "token_file" "api" "memory" "drain_timeout" "log" "bigquery" "results" -}}
{{- $ofChecks := dict -}}
{{- range $config.checks -}}
{{- range .results -}}
{{- $_ := set $ofChecks (toJson .) . -}}
{{- end -}}
{{- end -}}
{{- $_ := set $fixed "checks" $ofChecks -}}
{{- range concat ($config.results | default list) (values $ofChecks) -}}
{{- if and (kindIs "map" .) .topic -}}
{{- $_ := set $fixed "kafka" $config.kafka -}}
{{- end -}}
{{- end -}}
{{- toJson $fixed -}}
{{- end -}}
