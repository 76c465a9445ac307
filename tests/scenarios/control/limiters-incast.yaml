# An incast whose near senders meet no other tenant. Unless they are limited too, the far senders queue for the
# receiver, and their queue blocks the trunk.
topology: ../dumbbell.topo
hardware: {lanes: 1, cc: false, rate_limiters: true}
period: 20ms
duration: 300ms
policy:
  version: 1
  tenants:
    gather: {members: ["l[01-04]", "r[01-04]"]}
    other:  {members: ["l05", "r05"]}
flows:
  - {tenant: gather, from: "l[01-04],r[02-04]", to: "r01", sl: 0}
  - {tenant: other,  from: "l05", to: "r05", sl: 0}
expect:
  - window: [200ms, 300ms]
    gbps: {gather: [95, 100], other: [47.5, 52.5]}
