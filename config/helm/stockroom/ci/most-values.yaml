image: { repository: registry.example.com/stockroom, tag: "1", pullSecrets: [registry] }
replicas: 3
secret:
  name: stockroom
  keys: { admin.token: admin-token, orders.url: orders-url }
settings:
  orders: { hold_for: 30m, exchange: "" }
  products: { announce_stock: false }
  rabbitmq: { prefetch: 8000, ca_file: /etc/stockroom/ca/ca.pem }
  retry: { attempts: 1000000 }
listenHost: "[::]"
shutdownDelaySeconds: 20
disruptionBudget: { maxUnavailable: 34% }
serviceMonitor: { enabled: true, labels: { release: prometheus } }
podSecurityContext: { runAsUser: null, runAsGroup: null, fsGroup: null }
extraEnv: [{ name: OTEL_SERVICE_NAME, value: stock }]
extraVolumes: [{ name: ca, configMap: { name: ca } }]
extraVolumeMounts: [{ name: ca, mountPath: /etc/stockroom/ca }]
podAnnotations: { example.com/team: shop }
podLabels: { tier: backend }
nodeSelector: { kubernetes.io/os: linux }
tolerations: [{ key: shop, operator: Exists }]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{ matchExpressions: [{ key: pool, operator: Exists }] }]
priorityClassName: high
