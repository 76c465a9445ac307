# Uniform traffic at a third of full load on a 3-level tree, and a sender on each leaf flooding one host.
topology: tree-54.topo
hardware: {lanes: 1, switch: fbicm}
period: 1ms
duration: 4ms
flows:
  - name: uniform
    from: &others "node[003-004,006-007,009-010,012-013,015-016,018-019,021-022,024-025,027-028,030-031,033-034,036-037,039-040,042-043,045-046,048-049,051-052,054]"
    to: *others
    pattern: all-to-all
    rate: 1 Gb/s
  - name: hot
    from: "node[002,005,008,011,014,017,020,023,026,029,032,035,038,041,044,047,050,053]"
    to: "node001"
