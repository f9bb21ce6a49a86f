global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  # Compose's DNS has an address for each copy of a service.
  - job_name: emostream
    dns_sd_configs:
      - {names: [worker, gpu-worker], type: A, port: 8641}
  - job_name: emostream-dashboard
    static_configs:
      - {targets: ["dashboard:8640"]}
