# One of a tenant's senders wants little, and its others take up what it leaves.
topology: ../dumbbell.topo
hardware: {lanes: 1, cc: true}
period: 20ms
duration: 500ms
policy:
  version: 1
  tenants:
    mixed: {weight: 1, members: ["l[01-03]", "r[01-03]"]}
    busy:  {weight: 1, members: ["l[04-07]", "r[04-07]"]}
flows:
  - {tenant: mixed, from: "l01",      to: "r01", rate: 3 Gb/s}
  - {tenant: mixed, from: "l02",      to: "r02", rate: 19 Gb/s}
  - {tenant: mixed, from: "l03",      to: "r03"}
  - {tenant: busy,  from: "l[04-07]", to: "r[04-07]"}
expect:
  - window: [300ms, 500ms]
    gbps: {mixed: [47.5, 52.5], busy: [47.5, 52.5]}
    total: [95, 100]
