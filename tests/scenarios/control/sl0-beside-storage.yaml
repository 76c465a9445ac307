# Past its leaf a job on SL 0 is in lane 0, not its own, and no counter says so. Later it moves to its own SL.
topology: ../dumbbell.topo
hardware: {lanes: 4, cc: false}
period: 10ms
duration: 300ms
policy:
  version: 1
  tenants:
    store: {weight: 1, min: 20%, members: [r01], serves: [r02]}
    job:   {weight: 3, members: [r01, "l[01-03]"]}
flows:
  - {tenant: store, from: r02, to: r01}
  - {tenant: job, from: "l[01-03]", to: r01, sl: 0, stop: 150ms}
  - {tenant: job, from: "l[01-03]", to: r01, start: 150ms}
expect:
  - window: [0ms, 300ms]
    total: [99, 100]
  - window: [60ms, 150ms]
    gbps: {store: [23, 27], job: [73, 77]}
  - window: [210ms, 300ms]
    gbps: {store: [23, 27], job: [73, 77]}
