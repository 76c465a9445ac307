version: 1
tenants:
  gold:   {weight: 4, min: 30%, members: [node002, node006]}
  silver: {weight: 2, max_per_port: 50 Gb/s, members: [node003, node007]}
  bronze: {members: [node004, node008]}
