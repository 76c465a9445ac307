# 32 senders start at once towards one host. For `--control none` with `switch: int` or `pause`.
topology: ../../tests/scenarios/dumbbell.topo
hardware: {lanes: 1, switch: int}
period: 50us
duration: 4ms
policy:
  version: 1
  tenants:
    heavy: {weight: 3, members: ["l[01-16]", "r01"]}
    light: {weight: 1, members: ["l[17-32]", "r01"]}
flows:
  - {tenant: heavy, from: "l[01-16]", to: "r01"}
  - {tenant: light, from: "l[17-32]", to: "r01"}
expect:
  - window: [2ms, 4ms]
    gbps: {heavy: [71.25, 78.75], light: [23.75, 26.25]}
