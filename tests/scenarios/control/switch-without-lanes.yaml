# The far switch has one lane, and so has the trunk: CC does all the work there.
topology: ../dumbbell.topo
hardware: {lanes: 4, cc: true, node_lanes: [{nodes: sw-r, lanes: 1}]}
period: 20ms
duration: 400ms
policy:
  version: 1
  tenants:
    gold:   {weight: 4, members: ["l01", "r01"]}
    silver: {weight: 2, members: ["l[02-04]", "r[02-04]"]}
    bronze: {weight: 1, members: ["l[05-12]", "r[05-12]"]}
flows:
  - {tenant: gold,   from: "l01",      to: "r01"}
  - {tenant: silver, from: "l[02-04]", to: "r[02-04]"}
  - {tenant: bronze, from: "l[05-12]", to: "r[05-12]"}
expect:
  - window: [200ms, 400ms]
    gbps: {gold: [54.3, 60.0], silver: [27.1, 30.0], bronze: [13.5, 15.0]}
    total: [95, 100]
