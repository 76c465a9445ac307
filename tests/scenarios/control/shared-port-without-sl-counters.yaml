# A storage server in two tenants sends to both, without per-SL counters. Ideal: 50/25/25.
topology: ../dumbbell.topo
hardware: {lanes: 4, cc: true, per_sl_counters: false}
period: 20ms
duration: 400ms
policy:
  version: 1
  tenants:
    physics:  {weight: 2, members: ["l01", "r01"]}
    genomics: {weight: 1, members: ["l01", "r02"]}
    batch:    {weight: 1, members: ["l[03-06]", "r[03-06]"]}
flows:
  - {tenant: physics,  from: "l01",      to: "r01"}
  - {tenant: genomics, from: "l01",      to: "r02"}
  - {tenant: batch,    from: "l[03-06]", to: "r[03-06]"}
expect:
  - window: [200ms, 400ms]
    gbps: {physics: [47.5, 52.5], genomics: [23.5, 26.5], batch: [23.5, 26.5]}
    total: [95, 100]
