apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "stockroom.name" . }}
  labels:
    {{- include "stockroom.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "stockroom.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "stockroom.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 10 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: stockroom
          image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve]
          env:
            {{- include "stockroom.environment" . | trim | nindent 12 }}
          ports:
            - name: http
              containerPort: 5000
            - name: admin
              containerPort: 9464
          # The listeners open once the DNS records of a mongodb+srv URL have been found.
          startupProbe:
            httpGet: { path: /health, port: admin }
            periodSeconds: 2
            failureThreshold: 150
          # Not /ready: a restart mends no outage, and counts against the commands in flight.
          livenessProbe:
            httpGet: { path: /health, port: admin }
            periodSeconds: 10
            timeoutSeconds: 5
          # Two failures, so that a moment without a server does not empty the Services.
          readinessProbe:
            httpGet: { path: /ready, port: admin }
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: secrets
              mountPath: /etc/stockroom/secrets
              readOnly: true
            - name: tmp
              mountPath: /tmp
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: secrets
          secret:
            secretName: {{ quote .Values.secret.name }}
            # 0440, for the fsGroup. YAML parsers disagree on octal.
            defaultMode: 288
            items:
              {{- range $setting, $key := .Values.secret.keys }}
              - key: {{ quote $key }}
                path: {{ $setting }}
              {{- end }}
        - name: tmp
          emptyDir:
            sizeLimit: {{ .Values.tmpSizeLimit }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "stockroom.selector" . | nindent 14 }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{- toYaml (dict $field .) | nindent 6 }}
      {{- end }}
      {{- end }}
