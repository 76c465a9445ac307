# A receiver that takes only 40 Gb/s is shared 3:1 like any other bottleneck.
topology: ../dumbbell.topo
hardware: {lanes: 1, cc: true, slow_receivers: [{hosts: r01, rate: 40 Gb/s}]}
period: 20ms
duration: 400ms
policy:
  version: 1
  tenants:
    heavy: {weight: 3, members: ["l01", "r01"]}
    light: {weight: 1, members: ["l[02-05]", "r01"]}
flows:
  - {tenant: heavy, from: "l01",      to: "r01"}
  - {tenant: light, from: "l[02-05]", to: "r01"}
expect:
  - window: [200ms, 400ms]
    gbps: {heavy: [28.5, 31.5], light: [9, 11]}
    total: [38, 40.1]
