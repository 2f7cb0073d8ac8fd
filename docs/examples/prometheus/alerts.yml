# Alerts for rivet-server. They assume that it is scraped as the job `rivet`.
groups:
  - name: rivet
    rules:
      - alert: RivetDown
        expr: up{job="rivet"} == 0 or rivet_ready == 0
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} is down or not ready; /readyz says why"
      - alert: RivetFailingRequests
        expr: >
          sum by (instance) (rate(rivet_requests_total{status=~"5.."}[10m]))
          / sum by (instance) (rate(rivet_requests_total[10m])) > 0.05
        for: 10m
        annotations:
          summary: "{{ $labels.instance }} is overloaded or failing; its log says why"
      - alert: RivetCompileErrors
        # Hosts ask twice an hour, so one that fails keeps this true.
        expr: sum by (environment) (increase(rivet_catalogs_total{result="error"}[1h])) > 0
        annotations:
          summary: "Some hosts of {{ $labels.environment }} get no catalog"
      - alert: RivetRunsFailing
        expr: sum by (environment) (increase(rivet_runs_total{result="failed"}[1h])) > 0
        annotations:
          summary: "Runs fail in {{ $labels.environment }}; see `rivet-server node list --failed`"
      - alert: RivetEnvironmentBroken
        expr: rivet_environment_broken == 1
        for: 2m
        annotations:
          summary: "The release of {{ $labels.environment }} cannot be loaded"
      - alert: RivetStoreDown
        expr: min by (instance) (rivet_store_up) == 0
        for: 10m
        annotations:
          summary: "{{ $labels.instance }} cannot read the store, and sees no new release"
      - alert: RivetReloadFailed
        expr: rivet_reload_failed == 1
        annotations:
          summary: "{{ $labels.instance }} refused its configuration, and may not start again"
      - alert: RivetCertificateExpiring
        expr: rivet_expiry_timestamp_seconds{what!~"the CRL .*"} - time() < 21 * 86400
        annotations:
          summary: "Renew {{ $labels.what }}"
      - alert: RivetCrlExpiring
        # A CRL is often issued for only a week. Once it expires, its CA's hosts are refused.
        expr: rivet_expiry_timestamp_seconds{what=~"the CRL .*"} - time() < 3 * 86400
        annotations:
          summary: "Renew {{ $labels.what }}"
