# IBShare's policy: who shares the fabric, and how.
#
# On every contended link a tenant gets min(demand, max(guarantee, level x weight)), with the level raised
# until the link is full. Rates are data rates on the wire: 4x EDR is 100 Gb/s.
#
# Check an edit with `ibshare apply FILE --dry-run`. Then `systemctl reload ibshared` puts this file in force.
version: 1

# SLs that no tenant is given. Each keeps the lane and weight that the subnet manager gave it.
#reserved_sls: [8]

tenants:
  # Ports in no tenant, SL 0 and management traffic.
  default:
    weight: 1

  #training:
  #  # Host lists or globs, with an optional adapter; port or node GUIDs; partitions.
  #  # A host sets its own description, so name tenants that you do not trust by GUID or partition.
  #  members: ["gpu[001-128]", "0x0002c90300080e85", "pkey:0x0a"]
  #  weight: 4
  #  # Guaranteed on every link that the tenant may cross.
  #  min: 30%
  #  # Without a pin, an SL is assigned once and kept. Jobs get it from `ibshare env training`.
  #  sl: 1

  #storage:
  #  members: ["store* mlx5_0"]
  #  # The clients, which stay in their own tenants. Traffic between them and the servers is storage's, both
  #  # ways, and path records give it storage's SL. Connections that are already open keep their old one.
  #  serves: ["tenant:training", "tenant:default"]
  #  min: 20%

  #guests:
  #  members: ["guest[01-16]"]
  #  # Guaranteed to each member port.
  #  min_per_port: 1 Gb/s
  #  # The most that each member port may send. It needs congestion control or rate limiters.
  #  max_per_port: 20 Gb/s
