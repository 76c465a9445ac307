# Tenants that work in bursts. Reservation wastes the share of whoever rests; storage keeps its 30% either way.
topology: ../../tests/scenarios/dumbbell.topo
hardware: {lanes: 4, cc: true}
period: 20ms
duration: 1200ms
policy:
  version: 1
  tenants:
    storage:  {weight: 1, min: 30%, members: ["l01", "r01"]}
    training: {weight: 2, members: ["l[02-05]", "r[02-05]"]}
    batch:    {weight: 1, members: ["l[06-17]", "r[06-17]"]}
flows:
  - {tenant: storage,  from: "l01",      to: "r01",      start: 200ms, on: 200ms, off: 400ms}
  - {tenant: training, from: "l[02-05]", to: "r[02-05]", on: 300ms, off: 300ms}
  - {tenant: batch,    from: "l[06-17]", to: "r[06-17]", start: 100ms, on: 500ms, off: 100ms}
expect:
  - window: [200ms, 300ms]
    gbps: {storage: [29.7, 35]}
  - window: [800ms, 900ms]
    gbps: {storage: [29.7, 35]}
  - window: [0ms, 1200ms]
    total: [95, 100]
