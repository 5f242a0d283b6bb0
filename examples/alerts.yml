# Prometheus alert rules for the webhook inbox. docs/monitoring.md explains the metrics.
groups:
  - name: webhook_inbox
    rules:
      - alert: WebhookAppDown
        expr: max by (inbox, upstream) (caddy_webhook_inbox_outage) == 1
        for: 1m
        annotations:
          summary: "{{ $labels.inbox }}: upstream {{ $labels.upstream }} is down or fails everything"
      - alert: WebhookBacklogOld
        expr: max by (inbox, upstream) (caddy_webhook_inbox_oldest_pending_seconds) > 300
        annotations:
          summary: "{{ $labels.inbox }}: an event has waited {{ $value | humanizeDuration }} for {{ $labels.upstream }}"
      - alert: WebhookEventsDied
        expr: sum by (inbox, upstream) (increase(caddy_webhook_inbox_deaths_total[15m])) > 0
        annotations:
          summary: "{{ $labels.inbox }}: events were set aside; see caddy inbox list --state dead"
      - alert: WebhookSignaturesFailing
        expr: >
          sum by (inbox) (increase(caddy_webhook_inbox_refusals_total{reason=~"missing|malformed|mismatch|stale"}[15m])) >= 3
          unless sum by (inbox) (increase(caddy_webhook_inbox_accepted_total[15m])) > 0
        annotations:
          summary: "{{ $labels.inbox }}: no request passes verification; see caddy inbox refusals"
      - alert: WebhookStoreRefusing
        expr: caddy_webhook_inbox_store_up == 0 or caddy_webhook_inbox_store_full == 1
        annotations:
          summary: "{{ $labels.instance }}: the store is broken or full, and new events are refused"
