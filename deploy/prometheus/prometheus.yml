global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: wattsplit
    authorization:
      credentials_file: /run/secrets/wattsplit_token
    static_configs:
      - targets: ["wattsplit:8000"]
    # The workers of the `cluster` profile, however many run, and its fleet process.
    dns_sd_configs:
      - {names: [worker., fleet.], type: A, port: 8000}
