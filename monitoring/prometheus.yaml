# A complete Prometheus configuration for one ibshared with `metrics: {port: 9683}`.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: ibshare
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9683"]
