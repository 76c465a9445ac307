# promtool test rules monitoring/alerts_test.yaml
# Each alert stays silent at first, then fires for the faulty series alone.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: IBShareDown
    interval: 1m
    input_series:
      - {series: 'up{job="ibshare",instance="a"}', values: 1 0x9}
      - {series: 'up{job="node",instance="a"}', values: 0x9}
    alert_rule_test:
      - {alertname: IBShareDown, eval_time: 2m}
      - alertname: IBShareDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: ibshare, instance: a}
            exp_annotations:
              summary: "ibshared on a does not answer"
              description: "The lanes keep their last tables, but nothing adapts. See 'systemctl status ibshared'."
  - name: IBShareDown
    interval: 1m
    input_series:
      - {series: 'ibshare_responsive{instance="a"}', values: 1 0x9}
      - {series: 'ibshare_responsive{instance="b"}', values: 1x9}
    alert_rule_test:
      - {alertname: IBShareDown, eval_time: 2m}
      - alertname: IBShareDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "ibshared on a does not answer"
              description: "The lanes keep their last tables, but nothing adapts. See 'systemctl status ibshared'."
  - name: IBShareDegraded
    interval: 1m
    input_series:
      - {series: 'ibshare_state{instance="a",state="degraded"}', values: 1x9}
      - {series: 'ibshare_state{instance="b",state="in-sync"}', values: 1x9}
    alert_rule_test:
      - {alertname: IBShareDegraded, eval_time: 4m}
      - alertname: IBShareDegraded
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, state: degraded}
            exp_annotations:
              summary: "ibshared on a cannot enforce all of its policy"
              description: "Run 'ibshare diagnose'."
  - name: IBShareNotMeasuring
    interval: 1m
    input_series:
      - {series: 'ibshare_measuring{instance="a"}', values: 0x20}
      - {series: 'ibshare_state{instance="a",state="standby"}', values: 0x20}
      - {series: 'ibshare_measuring{instance="b"}', values: 0x20}
      - {series: 'ibshare_state{instance="b",state="standby"}', values: 1x20}
    alert_rule_test:
      - {alertname: IBShareNotMeasuring, eval_time: 9m}
      - alertname: IBShareNotMeasuring
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "ibshared on a gets no counters"
              description: "Run 'ibshare diagnose', and see whether the subnet manager is up."
  - name: IBShareGuaranteeBroken
    interval: 1m
    input_series:
      - {series: 'ibshare_tenant_guarantee_broken{tenant="bursty"}', values: 0 0 1 1 1 1 0 1 1 1}
      - {series: 'ibshare_tenant_guarantee_broken{tenant="blip"}', values: 0 0 0 0 0 0 1 0 0 0}
    alert_rule_test:
      - {alertname: IBShareGuaranteeBroken, eval_time: 4m}
      - alertname: IBShareGuaranteeBroken
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, tenant: bursty}
            exp_annotations:
              summary: "Tenant bursty gets less than its guarantee"
              description: "Run 'ibshare explain bursty'."
  - name: IBShareWrongSL
    interval: 1m
    input_series:
      - {series: 'ibshare_tenant_wrong_sl{tenant="a"}', values: 1x20}
      - {series: 'ibshare_tenant_wrong_sl{tenant="b"}', values: 0x20}
    alert_rule_test:
      - {alertname: IBShareWrongSL, eval_time: 9m}
      - alertname: IBShareWrongSL
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: a}
            exp_annotations:
              summary: "Tenant a sends on an SL that is not its own"
              description: "Give its jobs the output of 'ibshare env a'."
  - name: IBShareVictim
    interval: 1m
    input_series:
      - {series: 'ibshare_tenant_victim{tenant="a"}', values: 1x20}
      - {series: 'ibshare_tenant_victim{tenant="b"}', values: 0x20}
    alert_rule_test:
      - {alertname: IBShareVictim, eval_time: 9m}
      - alertname: IBShareVictim
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: a}
            exp_annotations:
              summary: "Tenant a waits behind congestion that it does not cross"
              description: "Run 'ibshare congestion'."
  - name: IBShareSlowReceiver
    interval: 1m
    input_series:
      - {series: 'ibshare_contended_links{kind="slow-receiver"}', values: 1x20}
      - {series: 'ibshare_contended_links{kind="trunk"}', values: 5x20}
    alert_rule_test:
      - {alertname: IBShareSlowReceiver, eval_time: 14m}
      - alertname: IBShareSlowReceiver
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, kind: slow-receiver}
            exp_annotations:
              summary: "A host takes less than its link could carry"
              description: "'ibshare congestion' names it."
  - name: IBShareDrift
    interval: 1m
    input_series:
      - {series: 'ibshare_drifted_ports_total{instance="a"}', values: 3x5 4x9}
      - {series: 'ibshare_drifted_ports_total{instance="restarted"}', values: 3x5 0x9}
    alert_rule_test:
      - {alertname: IBShareDrift, eval_time: 4m}
      - alertname: IBShareDrift
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "Another writer changes QoS or congestion settings"
              description: "'ibshare diagnose' names the ports."
  - name: IBShareBlindPorts
    interval: 1m
    input_series:
      - {series: 'ibshare_stuck_ports', values: 2x40}
      - {series: 'ibshare_silent_ports', values: 0x40}
    alert_rule_test:
      - {alertname: IBShareBlindPorts, eval_time: 29m}
      - alertname: IBShareBlindPorts
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Some ports' counters are stuck or unreadable"
              description: "'ibshare diagnose' names the ports."
