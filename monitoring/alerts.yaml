# Prometheus alert rules for IBShare. They expect the scrape job to be called "ibshare".
groups:
  - name: ibshare
    rules:
      - alert: IBShareDown
        expr: up{job="ibshare"} == 0 or ibshare_responsive == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "ibshared on {{ $labels.instance }} does not answer"
          description: "The lanes keep their last tables, but nothing adapts. See 'systemctl status ibshared'."
      - alert: IBShareDegraded
        expr: ibshare_state{state="degraded"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "ibshared on {{ $labels.instance }} cannot enforce all of its policy"
          description: "Run 'ibshare diagnose'."
      - alert: IBShareNotMeasuring
        expr: ibshare_measuring == 0 unless ignoring (state) ibshare_state{state="standby"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "ibshared on {{ $labels.instance }} gets no counters"
          description: "Run 'ibshare diagnose', and see whether the subnet manager is up."
      # The tenant alerts take the mean, since a bursty job trips its flag only part of the time.
      - alert: IBShareGuaranteeBroken
        expr: avg_over_time(ibshare_tenant_guarantee_broken[5m]) > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Tenant {{ $labels.tenant }} gets less than its guarantee"
          description: "Run 'ibshare explain {{ $labels.tenant }}'."
      - alert: IBShareWrongSL
        expr: avg_over_time(ibshare_tenant_wrong_sl[5m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Tenant {{ $labels.tenant }} sends on an SL that is not its own"
          description: "Give its jobs the output of 'ibshare env {{ $labels.tenant }}'."
      - alert: IBShareVictim
        expr: avg_over_time(ibshare_tenant_victim[5m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Tenant {{ $labels.tenant }} waits behind congestion that it does not cross"
          description: "Run 'ibshare congestion'."
      - alert: IBShareSlowReceiver
        expr: ibshare_contended_links{kind="slow-receiver"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A host takes less than its link could carry"
          description: "'ibshare congestion' names it."
      - alert: IBShareDrift
        expr: increase(ibshare_drifted_ports_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Another writer changes QoS or congestion settings"
          description: "'ibshare diagnose' names the ports."
      - alert: IBShareBlindPorts
        expr: ibshare_stuck_ports + ibshare_silent_ports > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Some ports' counters are stuck or unreadable"
          description: "'ibshare diagnose' names the ports."
