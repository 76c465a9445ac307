# Four tenants are each busy half of the time, two at once. A reservation would leave over half the link idle.
topology: ../dumbbell.topo
hardware: {lanes: 4, cc: true}
period: 20ms
duration: 800ms
policy:
  version: 1
  tenants:
    storage:  {weight: 1, min: 30%, members: ["l01", "r01"]}
    training: {weight: 4, members: ["l[02-05]", "r[02-05]"]}
    batch:    {weight: 1, members: ["l[06-13]", "r[06-13]"]}
    backup:   {weight: 1, min: 20%, members: ["l[14-15]", "r[14-15]"]}
flows:
  - {tenant: storage,  from: "l01",      to: "r01",      on: 200ms, off: 200ms}
  - {tenant: training, from: "l[02-05]", to: "r[02-05]", on: 200ms, off: 200ms, start: 100ms}
  - {tenant: batch,    from: "l[06-13]", to: "r[06-13]", on: 200ms, off: 200ms, start: 200ms}
  - {tenant: backup,   from: "l[14-15]", to: "r[14-15]", on: 200ms, off: 200ms, start: 300ms}
expect:
  - window: [100ms, 800ms]
    total: [95, 100]
  - window: [100ms, 200ms]
    gbps: {storage: [29.7, 100]}
  - window: [400ms, 500ms]
    gbps: {storage: [29.7, 100], backup: [19.8, 100]}
  - window: [500ms, 600ms]
    gbps: {storage: [29.7, 100]}
  - window: [580ms, 600ms]
    gbps: {storage: [29.7, 35]}
  - window: [700ms, 800ms]
    gbps: {backup: [19.8, 100]}
