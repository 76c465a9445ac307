# Each SL has its own rate limiter. A port that spreads over three is still held to its cap, and has all of it
# again on one.
topology: ../dumbbell.topo
hardware: {lanes: 2, cc: false, rate_limiters: true}
period: 20ms
duration: 400ms
policy:
  version: 1
  tenants:
    backup: {max_per_port: 20 Gb/s, members: ["l01", "r01"]}
flows:
  - {tenant: backup, from: "l01", to: "r01", sl: 0}
  - {tenant: backup, from: "l01", to: "r01", sl: 1, start: 110ms, stop: 250ms}
  - {tenant: backup, from: "l01", to: "r01", sl: 2, start: 110ms, stop: 250ms}
expect:
  - window: [180ms, 240ms]
    gbps: {backup: [19, 20.2]}
  - window: [320ms, 400ms]
    gbps: {backup: [19, 20.2]}
