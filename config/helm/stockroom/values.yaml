# docs/deploying.md is the manual. MongoDB and RabbitMQ are not part of the chart.

image:
  # Required, both. Build the image from the Dockerfile, and push it to your own registry.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than two or three buy little: at light loads one takes every command.
replicas: 2

secret:
  # Required. A Secret that you have made in the release's namespace.
  name: ""
  # Each setting that is secret, with its key there. Add such as `admin.token: admin-token`.
  keys:
    mongo.url: mongo-url
    rabbitmq.url: rabbitmq-url

# Any other setting of config/default.toml, by section.
settings:
  log:
    format: json

# "[::]" in a cluster that has only IPv6.
listenHost: 0.0.0.0

# How long a pod works on after SIGTERM, while it is taken out of the Services. It has 10 s more to stop.
shutdownDelaySeconds: 5

resources:
  requests:
    cpu: 250m
    memory: 128Mi
  # The room above the request is for spreadsheets. No CPU limit: a throttled pod holds its locks longer.
  limits:
    memory: 512Mi

# For uploaded files. A pod that passes it is evicted.
tmpSizeLimit: 1Gi

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  # Whatever your Prometheus selects monitors by.
  labels: {}

# Where the platform assigns the ids, as OpenShift does, set the three numbers to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile:
    type: RuntimeDefault

# These go into the pod as they are.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
