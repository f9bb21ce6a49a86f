# Fill in a copy and apply it once. An empty value means "not set", and the dashboard refuses to
# start without its token.
apiVersion: v1
kind: Secret
metadata: {name: emostream}
stringData:
  redis-url: ""
  sasl-password: ""
  dashboard-token: ""
  webhook-url: ""
