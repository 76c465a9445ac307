# Rate limiters lend what is unused. A tenant that wakes has its guarantee within one period and its share within
# five, and the others fill the link again when it stops.
topology: ../dumbbell.topo
hardware: {lanes: 2, cc: false, rate_limiters: true}
period: 20ms
duration: 500ms
policy:
  version: 1
  tenants:
    storage: {weight: 4, min: 30%, members: ["l01", "r01"]}
    train:   {weight: 3, members: ["l[02-03]", "r[02-03]"]}
    batch:   {weight: 1, members: ["l[04-11]", "r[04-11]"]}
flows:
  - {tenant: storage, from: "l01",      to: "r01",      sl: 0, start: 210ms, stop: 390ms}
  - {tenant: train,   from: "l[02-03]", to: "r[02-03]", sl: 0}
  - {tenant: batch,   from: "l[04-11]", to: "r[04-11]", sl: 0}
expect:
  - window: [100ms, 200ms]
    gbps: {train: [72, 77], batch: [23, 26]}
  - window: [210ms, 230ms]
    gbps: {storage: [29.7, 100]}
  - window: [310ms, 390ms]
    gbps: {storage: [47.5, 52.5], train: [35.5, 39.5], batch: [11.5, 13.5]}
  - window: [440ms, 500ms]
    total: [95, 100]
