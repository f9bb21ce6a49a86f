apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [settings.yaml, worker.yaml, autoscaling.yaml, dashboard.yaml, trainer.yaml]
images:
  - {name: emostream, newName: registry.example/emostream}
