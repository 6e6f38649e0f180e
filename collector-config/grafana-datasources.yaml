# Gives Grafana the Tempo of compose.yaml. Links from `diagnose` use this uid.
apiVersion: 1
datasources:
  - name: Tempo
    uid: tempo
    type: tempo
    access: proxy
    url: http://tempo:3200
    isDefault: true
