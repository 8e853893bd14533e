apiVersion: v1
kind: Service
metadata:
  name: {{ include "stockroom.name" . }}
  labels:
    {{- include "stockroom.labels" . | nindent 4 }}
    app.kubernetes.io/component: api
spec:
  selector:
    {{- include "stockroom.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 5000
      targetPort: http
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "stockroom.name" . }}-admin
  labels:
    {{- include "stockroom.labels" . | nindent 4 }}
    app.kubernetes.io/component: admin
spec:
  # An uploaded file, and the job that reads it, are in one pod.
  sessionAffinity: ClientIP
  selector:
    {{- include "stockroom.selector" . | nindent 4 }}
  ports:
    - name: admin
      port: 9464
      targetPort: admin
