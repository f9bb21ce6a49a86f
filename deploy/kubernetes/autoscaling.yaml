# Needs KEDA. On a secured cluster, add a TriggerAuthentication with the workers' login.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: emostream-worker}
spec:
  scaleTargetRef: {name: emostream-worker}
  minReplicaCount: 1
  maxReplicaCount: 8  # No more than the posts topic has partitions.
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka.default.svc:9092
        consumerGroup: emostream
        topic: emostream.posts
        lagThreshold: "10000"
        offsetResetPolicy: earliest
