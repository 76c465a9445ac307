// The border between OpenSM's headers, which only C can include, and the rest of the plugin.
// Numbers are in host byte order.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct osm_opensm;

struct ibshare_node {
  uint64_t guid;
  uint8_t type;  // as in NodeInfo
  uint8_t port_count;
  const char* description;
  const uint8_t* routes;  // by LID; switches only
  size_t route_count;
};

struct ibshare_link {
  uint8_t port_info[64];  // in wire order
  bool extended_speeds;   // from the capability mask, which on a switch is that of port 0
  bool fdr10;             // from the vendor's extended PortInfo
};

struct ibshare_port {
  uint64_t node_guid;
  uint8_t number;
  uint64_t guid;  // with the LID and LMC, zero on a switch's external ports
  uint16_t lid;
  uint8_t lmc;
  uint64_t peer_node_guid;  // zero without a link
  uint8_t peer_number;
  struct ibshare_link link;
};

// Gets every node, then every port, then every member of every partition. A null function is skipped.
struct ibshare_visitor {
  void* context;
  void (*node)(void* context, const struct ibshare_node* node);
  void (*port)(void* context, const struct ibshare_port* port);
  void (*member)(void* context, uint16_t pkey, uint64_t node_guid, uint8_t number);
  void (*other_manager)(void* context, uint64_t port_guid);
  void (*site_sl)(void* context, uint8_t sl);  // one that OpenSM uses or gives out
};

struct ibshare_manager {
  const char* version;
  uint64_t port_guid;
  bool master;
  bool standby;
  bool qos;
  bool congestion_control;
};

enum { ibshare_vlarb_entries = 64, ibshare_sl_count = 16, ibshare_inputs = 256 };

struct ibshare_vlarb {
  unsigned length;
  uint8_t vl[ibshare_vlarb_entries];
  uint8_t weight[ibshare_vlarb_entries];
};

struct ibshare_lanes {
  bool confirmed;
  unsigned needed;  // the lanes that must be in operation
  struct ibshare_vlarb low;
  struct ibshare_vlarb high;
  uint8_t sl2vl[ibshare_inputs][ibshare_sl_count / 2];  // by input port, as on the wire
};

// In opensm.c, for any thread. Without `wait`, a visit gives up and returns false if OpenSM holds its lock.
bool ibshare_osm_visit(struct osm_opensm* osm, const struct ibshare_visitor* visitor, bool wait);
struct ibshare_manager ibshare_osm_manager(struct osm_opensm* osm);
void ibshare_osm_log(struct osm_opensm* osm, const char* text);

// In entry.cpp. None lets an exception out. Between start and stop, only OpenSM's sweeper thread calls them.
bool ibshare_start(struct osm_opensm* osm);
void ibshare_stop(void);
void ibshare_subnet_ready(const char* routing_engine, bool engine_owns_lanes);
void ibshare_sweep_begins(void);
bool ibshare_has_tables(void);
// Answers from one set of tables, until the next call of ibshare_sweep_begins or ibshare_subnet_ready.
bool ibshare_find_lanes(uint64_t node_guid, uint8_t number, struct ibshare_lanes* lanes);
void ibshare_note_rewrite(uint64_t node_guid, uint8_t number);
// For the threads that answer path queries.
uint8_t ibshare_path_sl(uint64_t source_guid, uint64_t destination_guid, uint8_t otherwise);

#ifdef __cplusplus
}
#endif
