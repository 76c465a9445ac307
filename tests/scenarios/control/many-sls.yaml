# A tenant spreads over three SLs, one of them its neighbour's, and a third has a lane of its own.
topology: ../dumbbell.topo
hardware: {lanes: 4, cc: true}
period: 20ms
duration: 500ms
policy:
  version: 1
  tenants:
    owner:    {weight: 2, sl: 1, members: ["l01", "r01"]}
    spreader: {weight: 1, sl: 2, members: ["l[02-03]", "r[02-03]"]}
    third:    {weight: 1, sl: 3, members: ["l04", "r04"]}
flows:
  - {tenant: owner,    from: "l01",      to: "r01"}
  - {tenant: spreader, from: "l[02-03]", to: "r[02-03]", sl: 0}
  - {tenant: spreader, from: "l[02-03]", to: "r[02-03]", sl: 1}
  - {tenant: spreader, from: "l[02-03]", to: "r[02-03]", sl: 2}
  - {tenant: third,    from: "l04",      to: "r04"}
expect:
  - window: [300ms, 500ms]
    gbps: {owner: [47.5, 52.5], spreader: [23.5, 26.5], third: [23.5, 26.5]}
    total: [95, 100]
