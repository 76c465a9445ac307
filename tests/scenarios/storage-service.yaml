# A file server answers a client that a job is flooding. Its SL is whatever a path record gives, as for Lustre.
# Ideal Gb/s: storage 12.8, physics 19.2.
topology: ../../../shared/real/topologies/loginoff-qdr.topo
hardware: {lanes: 4, cc: false}
period: 20ms
duration: 200ms
policy:
  version: 1
  tenants:
    storage: {weight: 1, min: 40%, members: ["tank*"], serves: ["stage*"]}
    physics: {weight: 4, members: ["stage[1-60]"]}
flows:
  - {tenant: storage, from: "tank2",      to: "stage1", sl: path}
  - {tenant: physics, from: "stage[2-9]", to: "stage1"}
expect:
  - window: [100ms, 200ms]
    gbps: {storage: [12.6, 14.6], physics: [17.4, 19.4]}
    total: [31, 32]
