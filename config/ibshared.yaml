# ibshared's settings, read at start from --config. Flags override them.
# Unless a comment says otherwise, each line shows the default.
version: 1

# auto uses congestion control where a device offers it; off sends no congestion control MAD.
#cc: auto
# true: a tenant may cross every shortest path. auto asks the switches.
#adaptive_routing: auto
# A leaf switch puts a host's traffic in its tenant's lane, whatever its SL. false writes one map for all inputs.
#lanes_by_input: true
# Hold shares and caps with the per-SL rate limiters of NVIDIA adapters. Pass docs/hardware-acceptance.md first.
#rate_limiters: false
# false is --no-plugin, for a subnet manager that cannot load the plugin.
#plugin: true
# true is --observe: measure and report, without a single Set.
#observe: false

# How often counters are read and settings adjusted.
#period: 500ms
# Clear the 32-bit PortXmitWait and per-SL counters before they stick. No other counter is ever cleared.
#clear_wait_counters: true
# MADs a second spent on reading tables back, to find what another writer has changed. 0 turns it off.
#read_back_rate: 200

# Limits for the writer and, separately, for the collector.
#mads:
#  window: 64          # outstanding in all
#  smp_window: 4       # SMPs among them; keep it at the subnet manager's max_wire_smps
#  per_device: 4       # outstanding at one device
#  max_rate: 100000    # a second; 0 is no limit
#  timeout: 200ms
#  retries: 3

# The local port. By default it is OpenSM's, or without the plugin the first that is active. An example:
#port:
#  device: mlx5_0
#  number: 1

# Files that ibshared's user alone should be able to read. There are none by default.
#keys:
#  m_key_file: /etc/ibshare/m_key
#  guid2mkey_file: /var/cache/opensm/guid2mkey
#  cc_key_file: /etc/ibshare/cc_key
#  guid2cckey_file: /var/cache/opensm/guid2cckey

# Your own names for nodes, in the format of OpenSM and infiniband-diags. There is none by default.
#node_name_map: /etc/opensm/ib-node-name-map
# Lets members name virtual functions by GUID. NVIDIA's subnet manager writes it. There is none by default.
#virtual_ports_file: /var/log/opensm-virtualization.dump

#generations_kept: 100
# true says that the daemon beside the standby subnet manager has the same state directory.
#shared_state: false

# Without the plugin: write even though the master subnet manager is on another host.
#remote_manager: false
# Without the plugin: how often to walk the whole subnet, even if no change was seen.
#rediscover: 10min
# Without the plugin: the manager's qos-policy.conf, in which ibshared keeps a block that gives path records
# their tenants' SLs. There is none by default. The manager reads it at each heavy sweep; see storage.md.
#qos_policy_file: /var/lib/ibshare/qos-policy.conf
# Without the plugin: the manager's partitions, whose SLs are left alone. By default this one, if it exists.
#partitions_file: /etc/opensm/partitions.conf

# Who may query, besides root and ibshared's own user, who may also make changes. "*" is everyone.
#query_group: ibshare
# The only user whose plugin is accepted. By default both root and ibshared's own user are.
#opensm_user: root

# Prometheus metrics over HTTP, without authentication. They are off until a port is given, such as 9683.
#metrics:
#  port: 0
#  address: 127.0.0.1
#  max_tenants: 1000   # that get series of their own

# The HTTPS API; see api.md. It is off by default. Only a loopback address can do without TLS.
#api:
#  listen: 0.0.0.0:9684
#  certificate_file: /etc/ibshare/api.crt
#  key_file: /etc/ibshare/api.key
#  tokens_file: /etc/ibshare/tokens

# debug, info, warning or error
#log_level: info
