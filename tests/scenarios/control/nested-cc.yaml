# An account gains nothing by running more jobs, and its jobs split its half 3:1:1.
topology: ../dumbbell.topo
hardware: {lanes: 1, cc: true}
period: 20ms
duration: 400ms
policy:
  version: 1
  tenants:
    physics:
      members: ["l[01-12]", "r[01-12]"]
      tenants:
        job1: {weight: 3, members: ["l01", "r01"]}
        job2: {members: ["l[02-04]", "r[02-04]"]}
        job3: {members: ["l[05-12]", "r[05-12]"]}
    biology:
      members: ["l[13-14]", "r[13-14]"]
      tenants:
        job4: {members: ["l[13-14]", "r[13-14]"]}
flows:
  - {tenant: physics/job1, from: "l01",      to: "r01"}
  - {tenant: physics/job2, from: "l[02-04]", to: "r[02-04]"}
  - {tenant: physics/job3, from: "l[05-12]", to: "r[05-12]"}
  - {tenant: biology/job4, from: "l[13-14]", to: "r[13-14]"}
expect:
  - window: [200ms, 400ms]
    gbps: {physics/job1: [28.5, 31.5], physics/job2: [9, 11], physics/job3: [9, 11], biology/job4: [47.5, 52.5]}
    total: [95, 100]
