global: { scrape_interval: 5s, evaluation_interval: 5s }
rule_files: [../../dashboards/alerts.yaml]
scrape_configs:
  - job_name: shop
    static_configs: [{ targets: ['127.0.0.1:9464'] }]
