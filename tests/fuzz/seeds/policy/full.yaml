version: 1
reserved_sls: [8, 9]
tenants:
  training: &base
    members: ["node[001-002]", "node* mlx5_0:1", "0x0200000000000301", "pkey:0x0a"]
    weight: 4
    min: 30%
    min_per_port: 5 Gb/s
    max_per_port: 80Gbps
    max_wait: 2us
  copy: {<<: *base, min: 10 Gb/s, sl: 3}
  account:
    min: 20%
    tenants:
      job1:
        min: 5%
        members:
          - node004
          - pkey: 0x0b
  default: {weight: 0.5}
