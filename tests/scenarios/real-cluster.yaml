# A real 145-port cluster: three tenants write to one storage server over its 32 Gb/s link.
topology: ../../../shared/real/topologies/loginoff-qdr.topo
hardware: {lanes: 4, cc: true}
period: 20ms
duration: 400ms
policy:
  version: 1
  tenants:
    physics:  {weight: 4, members: ["stage[1-20]", "tank2"]}
    genomics: {weight: 2, members: ["stage[21-50]", "tank2"]}
    students: {weight: 1, members: ["stage[51-100]", "tank2"]}
flows:
  - {tenant: physics,  from: "stage[1-2]",   to: "tank2"}
  - {tenant: genomics, from: "stage[30-35]", to: "tank2"}
  - {tenant: students, from: "stage[60-75]", to: "tank2"}
expect:
  - window: [200ms, 400ms]
    gbps: {physics: [17.3, 19.2], genomics: [8.6, 9.6], students: [4.3, 4.8]}
    total: [30.4, 32]
