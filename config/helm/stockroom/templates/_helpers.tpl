{{/* Short enough for "-admin" to follow within a Service's 63 characters. */}}
{{- define "stockroom.name" -}}
{{- contains "stockroom" .Release.Name | ternary .Release.Name (printf "%s-stockroom" .Release.Name) | trunc 57 | trimSuffix "-" -}}
{{- end }}

{{- define "stockroom.selector" -}}
app.kubernetes.io/name: stockroom
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "stockroom.labels" -}}
{{ include "stockroom.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "stockroom.variable" -}}
STOCKROOM__{{ . | replace "." "__" | upper }}
{{- end }}

{{/* In the environment rather than a file, so that `kubectl exec ... stockroom` has them too. */}}
{{- define "stockroom.environment" -}}
{{- $all := dict
  "http.listen" (printf "%s:5000" .Values.listenHost)
  "admin.listen" (printf "%s:9464" .Values.listenHost)
  "shutdown.delay" (printf "%ds" (int .Values.shutdownDelaySeconds)) }}
{{- range $section, $keys := .Values.settings }}
{{- range $key, $value := $keys }}
{{- $setting := printf "%s.%s" $section $key }}
{{- if hasKey $all $setting }}
{{- fail (printf "settings.%s is the chart's to set. See listenHost and shutdownDelaySeconds" $setting) }}
{{- else if or (hasKey $.Values.secret.keys $setting) (eq $key "token") }}
{{- fail (printf "settings.%s is a secret. Put it in the Secret, and name it in secret.keys" $setting) }}
{{- end }}
{{- $_ := set $all $setting (kindIs "string" $value | ternary $value (toJson $value)) }}
{{- end }}
{{- end }}
{{- range $setting, $value := $all }}
- name: {{ include "stockroom.variable" $setting }}
  value: {{ $value | quote }}
{{- end }}
{{- range $setting, $_ := .Values.secret.keys }}
- name: {{ include "stockroom.variable" $setting }}_FILE
  value: /etc/stockroom/secrets/{{ $setting }}
{{- end }}
{{- /* The default is the host name, and a pod's cannot be looked up. */}}
{{- if not (hasKey $all "consul.address") }}
- name: POD_IP
  valueFrom:
    fieldRef:
      fieldPath: status.podIP
- name: STOCKROOM__CONSUL__ADDRESS
  value: {{ eq .Values.listenHost "[::]" | ternary "[$(POD_IP)]" "$(POD_IP)" | quote }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}
