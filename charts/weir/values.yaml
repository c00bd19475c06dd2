image:
  # No image is published. Build deployments/Dockerfile, push it, and name it here.
  repository: weir
  # Defaults to the chart's appVersion.
  tag: ""
  # Such as sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of existing Secrets.
  pullSecrets: []

# Pods share partitions through Kafka's consumer groups. More pods than partitions sit idle.
# Ignored while keda is enabled.
replicas: 1

# Renders a StatefulSet, and makes each pod's name its kafka.instance_id. A rolling restart then causes no
# rebalance, but the partitions of a pod that is gone wait for kafka.session_timeout.
staticMembership:
  enabled: false

# Sets kafka.rack to the pod's zone, so that pipelines fetch from a replica there.
rack:
  enabled: false
  # Kubernetes 1.35 copies this label from the node to the pod. Before that, something else must set it.
  podLabel: topology.kubernetes.io/zone

# weir.yaml itself, as docs/configuration.md describes it. The chart sets `listen`, `api` and
# `token_file`, and fills in `memory` and `scratch.limit`.
# It lands in a ConfigMap, so give secrets as ${VARIABLE} or by a _file key.
# Running pods reload a change. Only one that weir cannot reload rolls them.
config: {}
#  kafka:
#    brokers: [kafka:9092]
#  bigquery: {project: acme, dataset: events}
#  pipelines:
#    - name: orders
#      topics: [orders]
#      format: protobuf
#      schema: {file: shop.proto, message: shop.Order}
#      outputs: [{table: orders}]

# Files that lie beside the config. A change to one reaches running pods without a restart.
schemas:
  # Path to text. A path may have folders, as in shop/v1/order.proto.
  files: {}
  # A ConfigMap of your own, which can also hold binary descriptor sets. Each key is a file.
  existingConfigMap: ""

# The status page and the API show record values, so they are off until this names a Secret.
# The pods then also ask each other, on port 9464. Probes and /metrics are always open.
token:
  existingSecret: ""
  # The Secret's key that holds the token.
  key: token

# Existing Secrets for the config's _file keys. Each key is at /etc/weir-secrets/<name>/<key>,
# and follows the Secret without a restart.
secrets: []

# The container's env and envFrom, which fill the config's ${VARIABLE}s from existing Secrets.
env: []
#  - name: KAFKA_PASSWORD
#    valueFrom: {secretKeyRef: {name: kafka, key: password}}
envFrom: []

# More volumes. Mount them outside /etc/weir, which is read-only.
volumes: []
volumeMounts: []

serviceAccount:
  create: true
  # Defaults to the release's name, or to "default" when create is false.
  name: ""
  # For GKE's Workload Identity: iam.gke.io/gcp-service-account.
  annotations: {}

# A ClusterIP Service in front of /metrics, and of the page and API when they are on.
service:
  port: 9464
  annotations: {}

# The config's `memory` is a third of the memory limit, unless you set it.
# Keep the request equal to the limit.
resources:
  requests:
    cpu: 250m
    memory: 384Mi
  limits:
    memory: 384Mi

# The emptyDir at /tmp. Checks share 80% of it, and `verify` and `dead-letters` sort there.
scratch:
  size: 5Gi

podDisruptionBudget:
  enabled: true
  # A count or a percentage.
  maxUnavailable: 1

# Scales on the lag of the pipelines' consumer groups. It needs KEDA.
keda:
  enabled: false
  # At least one, since an empty group's offsets expire.
  minReplicas: 1
  # KEDA also stops at the number of partitions.
  maxReplicas: 8
  # Records of lag for each pod. weir commits once a second, so keep this well above a second's traffic.
  lagThreshold: 500000
  # The records a second that one pod should take of a pipeline with `load`. An interval of them is added to its threshold.
  loadedPerSecond: 50000
  # An existing TriggerAuthentication, which then also sets `tls` and `sasl`. Required with SASL or certificates of your own.
  authenticationRef: ""
  # Added to each trigger's metadata, and wins over what the chart sets.
  metadata: {}

# These two need the Prometheus operator.
serviceMonitor:
  enabled: false
  # For the operator's selector.
  labels: {}
  # The alerts need a minute or less.
  interval: 30s

prometheusRule:
  enabled: false
  # For the operator's selector.
  labels: {}
  # Added to every alert, for routing.
  alertLabels: {}
  # Where your copy of docs/runbook.md is. Defaults to the project's.
  runbookUrl: ""
  # Changes by alert name: enabled, threshold, for and severity.
  alerts: {}
  #  WeirLagHigh: {threshold: 300, for: 2m}
  #  WeirRescueRateHigh: {enabled: false}

# A ConfigMap for Grafana's sidecar. One dashboard shows every release, so enable it in one.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Passed to the pod as they are.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
