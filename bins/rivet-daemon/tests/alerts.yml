# For `promtool test rules`: no example alert fires for a healthy replica, and each for a sick one.
rule_files: [../../../docs/examples/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'rivet_ready{instance="well"}', values: 1+0x30 }
      - { series: 'rivet_requests_total{instance="well",status="200"}', values: 0+100x30 }
      - { series: 'rivet_requests_total{instance="well",status="503"}', values: 0+1x30 }
      - { series: 'rivet_catalogs_total{instance="well",environment="a",result="error"}', values: 3+0x30 }
      - { series: 'rivet_runs_total{instance="well",environment="a",result="changed"}', values: 0+1x30 }
      - { series: 'rivet_environment_broken{instance="well"}', values: 0+0x30 }
      - { series: 'rivet_store_up{instance="well"}', values: 1+0x30 }
      - { series: 'rivet_reload_failed{instance="well"}', values: 0+0x30 }
      - { series: 'rivet_expiry_timestamp_seconds{instance="well",what="the CRL of CN=A"}', values: 500000+0x30 }
      - { series: 'rivet_expiry_timestamp_seconds{instance="well",what="the client CA CN=A"}', values: 2000000+0x30 }
      - { series: 'rivet_ready{instance="sick"}', values: 0+0x30 }
      - { series: 'rivet_requests_total{instance="sick",status="200"}', values: 0+100x30 }
      - { series: 'rivet_requests_total{instance="sick",status="503"}', values: 0+10x30 }
      - { series: 'rivet_catalogs_total{instance="sick",environment="b",result="error"}', values: 0+0x10 1+0x20 }
      - { series: 'rivet_runs_total{instance="sick",environment="b",result="failed"}', values: 0+1x30 }
      - { series: 'rivet_environment_broken{instance="sick"}', values: 1+0x30 }
      - { series: 'rivet_store_up{instance="sick"}', values: 0+0x30 }
      - { series: 'rivet_reload_failed{instance="sick"}', values: 1+0x30 }
      - { series: 'rivet_expiry_timestamp_seconds{instance="sick",what="the CRL of CN=A"}', values: 100000+0x30 }
      - { series: 'rivet_expiry_timestamp_seconds{instance="sick",what="the client CA CN=A"}', values: 500000+0x30 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="RivetDown",instance="sick"}', value: 1 }
          - { labels: '{alertname="RivetFailingRequests",instance="sick"}', value: 1 }
          - { labels: '{alertname="RivetCompileErrors"}', value: 1 }
          - { labels: '{alertname="RivetRunsFailing"}', value: 1 }
          - { labels: '{alertname="RivetEnvironmentBroken",instance="sick"}', value: 1 }
          - { labels: '{alertname="RivetStoreDown",instance="sick"}', value: 1 }
          - { labels: '{alertname="RivetReloadFailed",instance="sick"}', value: 1 }
          - { labels: '{alertname="RivetCertificateExpiring",instance="sick"}', value: 1 }
          - { labels: '{alertname="RivetCrlExpiring",instance="sick"}', value: 1 }
