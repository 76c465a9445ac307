# Three tenants share one 100 Gb/s trunk. The one with the most hosts has the least weight.
topology: ../../tests/scenarios/dumbbell.topo
hardware: {lanes: 4, cc: true}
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
