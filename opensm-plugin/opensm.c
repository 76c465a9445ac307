// The only file that sees OpenSM's structures.
// clang-format off
// osm_config.h changes the layout of those structures, so it must come first.
#include <opensm/osm_config.h>
#include <opensm/osm_opensm.h>
#include <opensm/osm_partition.h>
#include <opensm/osm_qos_policy.h>
#include <opensm/osm_remote_sm.h>
#include <opensm/osm_version.h>
// clang-format on

#include <pthread.h>
#include <string.h>

#include "opensm-plugin/opensm.h"

#define FOR_EACH(type, item, map)                                                                   \
  for (const type*(item) = (const type*)cl_qmap_head(map); (item) != (const type*)cl_qmap_end(map); \
       (item) = (const type*)cl_qmap_next(&(item)->map_item))

// The table hooks get the routing engine's context, not ours.
static osm_opensm_t* host;

static uint64_t node_guid_of(const osm_physp_t* port) { return cl_ntoh64(port->p_node->node_info.node_guid); }

// Reading the subnet

static void visit_node(const osm_node_t* node, const struct ibshare_visitor* visitor) {
  struct ibshare_node out = {.guid = cl_ntoh64(node->node_info.node_guid),
                             .type = node->node_info.node_type,
                             .port_count = node->node_info.num_ports,
                             .description = node->print_desc ? node->print_desc : ""};
  if (node->sw && node->sw->lft) {
    out.routes = node->sw->lft;
    out.route_count =
        node->sw->max_lid_ho < node->sw->lft_size ? node->sw->max_lid_ho + 1U : node->sw->lft_size;
  }
  visitor->node(visitor->context, &out);
}

static struct ibshare_link link_of(const osm_physp_t* port) {
  const ib_port_info_t* info = &port->port_info;
  const ib_port_info_t* owner = port->p_node->sw ? &port->p_node->physp_table[0].port_info : info;
  struct ibshare_link link = {.extended_speeds = (owner->capability_mask & IB_PORT_CAP_HAS_EXT_SPEEDS) != 0,
                              .fdr10 = (port->ext_port_info.link_speed_active & FDR10) != 0};
  _Static_assert(sizeof *info == sizeof link.port_info, "OpenSM keeps PortInfo as it is on the wire");
  memcpy(link.port_info, info, sizeof *info);
  // OpenSM keeps the M_Key here.
  memset(link.port_info, 0, sizeof info->m_key);
  return link;
}

static bool is_up(const osm_physp_t* port) {
  return ib_port_info_get_port_state(&port->port_info) > IB_LINK_DOWN;
}

static void visit_port(const osm_physp_t* port, const struct ibshare_visitor* visitor) {
  struct ibshare_port out = {
      .node_guid = node_guid_of(port), .number = port->port_num, .link = link_of(port)};
  if (port->p_node->node_info.node_type != IB_NODE_TYPE_SWITCH || port->port_num == 0) {
    out.guid = cl_ntoh64(port->port_guid);
    out.lid = cl_ntoh16(port->port_info.base_lid);
    out.lmc = ib_port_info_get_lmc(&port->port_info);
  }
  const osm_physp_t* peer = port->p_remote_physp;
  if (peer && osm_physp_is_valid(peer) && peer->p_remote_physp == port && is_up(port) && is_up(peer)) {
    out.peer_node_guid = node_guid_of(peer);
    out.peer_number = peer->port_num;
  }
  visitor->port(visitor->context, &out);
}

// The map's values can outlive their ports, so only its keys are used.
static void visit_members(const osm_subn_t* subnet, const osm_prtn_t* partition, const cl_map_t* members,
                          const struct ibshare_visitor* visitor) {
  const uint16_t pkey = cl_ntoh16(ib_pkey_get_base(partition->pkey));
  for (cl_map_iterator_t i = cl_map_head(members); i != cl_map_end(members); i = cl_map_next(i)) {
    const cl_map_item_t* item = cl_qmap_get(&subnet->port_guid_tbl, cl_map_key(i));
    if (item == cl_qmap_end(&subnet->port_guid_tbl)) continue;
    const osm_physp_t* port = ((const osm_port_t*)item)->p_physp;
    if (port && !port->p_node->sw)
      visitor->member(visitor->context, pkey, node_guid_of(port), port->port_num);
  }
}

static void visit_site_sls(const osm_subn_t* subnet, const struct ibshare_visitor* visitor) {
  visitor->site_sl(visitor->context, subnet->opt.sm_sl);
  FOR_EACH(osm_prtn_t, partition, &subnet->prtn_pkey_tbl) visitor->site_sl(visitor->context, partition->sl);
  const osm_qos_policy_t* policy = subnet->p_qos_policy;
  if (!policy) return;
  if (policy->p_default_qos_level) visitor->site_sl(visitor->context, policy->p_default_qos_level->sl);
  const cl_list_t* rules = &policy->qos_match_rules;
  for (cl_list_iterator_t i = cl_list_head(rules); i != cl_list_end(rules); i = cl_list_next(i)) {
    const osm_qos_level_t* level = ((const osm_qos_match_rule_t*)cl_list_obj(i))->p_qos_level;
    // The levels that 'ibshare export' writes for tenants are not the site's.
    static const char ours[] = "ibshare_tenant";
    if (level && level->name && strncmp(level->name, ours, sizeof ours - 1) != 0)
      visitor->site_sl(visitor->context, level->sl);
  }
}

static void visit_locked(const osm_subn_t* subnet, const struct ibshare_visitor* visitor) {
  if (visitor->node) FOR_EACH(osm_node_t, node, &subnet->node_guid_tbl) visit_node(node, visitor);
  if (visitor->port) {
    FOR_EACH(osm_node_t, node, &subnet->node_guid_tbl) {
      for (uint32_t number = 0; number < node->physp_tbl_size; ++number) {
        if (osm_physp_is_valid(&node->physp_table[number])) visit_port(&node->physp_table[number], visitor);
      }
    }
  }
  if (visitor->member) {
    FOR_EACH(osm_prtn_t, partition, &subnet->prtn_pkey_tbl) {
      visit_members(subnet, partition, &partition->full_guid_tbl, visitor);
      visit_members(subnet, partition, &partition->part_guid_tbl, visitor);
    }
  }
  if (visitor->site_sl) visit_site_sls(subnet, visitor);
  if (visitor->other_manager) {
    FOR_EACH(osm_remote_sm_t, manager, &subnet->sm_guid_tbl) {
      if (manager->smi.guid != subnet->sm_port_guid) {
        visitor->other_manager(visitor->context, cl_ntoh64(manager->smi.guid));
      }
    }
  }
}

bool ibshare_osm_visit(osm_opensm_t* osm, const struct ibshare_visitor* visitor, bool wait) {
  pthread_rwlock_t* lock = &osm->lock.lock;
  if ((wait ? pthread_rwlock_rdlock(lock) : pthread_rwlock_tryrdlock(lock)) != 0) return false;
  visit_locked(&osm->subn, visitor);
  pthread_rwlock_unlock(lock);
  return true;
}

// OpenSM changes these without its lock, and sends no event when it gains or loses mastership.
struct ibshare_manager ibshare_osm_manager(osm_opensm_t* osm) {
  const uint8_t state = __atomic_load_n(&osm->subn.sm_state, __ATOMIC_RELAXED);
  return (struct ibshare_manager){
      .version = osm->osm_version,
      .port_guid = cl_ntoh64(__atomic_load_n(&osm->subn.sm_port_guid, __ATOMIC_RELAXED)),
      .master = state == IB_SMINFO_STATE_MASTER,
      .standby = state == IB_SMINFO_STATE_STANDBY,
      .qos = __atomic_load_n(&osm->subn.opt.qos, __ATOMIC_RELAXED) != 0,
      .congestion_control = __atomic_load_n(&osm->subn.opt.congestion_control, __ATOMIC_RELAXED) != 0};
}

void ibshare_osm_log(osm_opensm_t* osm, const char* text) {
  osm_log(&osm->log, OSM_LOG_INFO, "ibshare: %s\n", text);
}

// The table hooks. They run on the sweeper thread under OpenSM's exclusive lock: look-ups only.

static void update_vlarb(void* context, osm_physp_t* port, uint8_t port_number, ib_vl_arb_table_t* block,
                         unsigned length, unsigned block_number);
static void update_sl2vl(void* context, osm_physp_t* port, uint8_t in_port, uint8_t out_port,
                         ib_slvl_table_t* table);

static uint8_t path_sl(void* context, uint8_t hint, ib_net16_t source, ib_net16_t destination);

static bool owns_lanes(const osm_routing_engine_t* engine) {
  if (engine->update_vlarb && engine->update_vlarb != update_vlarb) return true;
  if (engine->update_sl2vl && engine->update_sl2vl != update_sl2vl) return true;
  // On one lane, nue's routes are free of credit loops whichever lane that is.
  if (engine->type == OSM_ROUTING_ENGINE_TYPE_NUE) return host->subn.opt.nue_max_num_vls != 1;
  return engine->path_sl && engine->path_sl != path_sl;
}

// OpenSM never writes the second block of a table with all 64 entries.
static unsigned writable_entries(unsigned capacity) {
  return capacity < ibshare_vlarb_entries ? capacity : IB_NUM_VL_ARB_ELEMENTS_IN_BLOCK;
}

// OpenSM folds the higher lanes onto these, after the hooks.
static unsigned lanes_in_operation(const osm_physp_t* port) {
  return (1U << ib_port_info_get_op_vls(&port->port_info)) / 2;
}

// Both hooks must come to the same answer, or a port would get our SL2VL with OpenSM's weights.
static bool find_lanes(const osm_physp_t* port, struct ibshare_lanes* lanes) {
  const osm_routing_engine_t* engine = host->routing_engine_used;
  return engine && engine->update_sl2vl == update_sl2vl && !owns_lanes(engine) &&
         ibshare_find_lanes(node_guid_of(port), port->port_num, lanes) &&
         ib_port_info_get_vl_cap(&port->port_info) > 1 && lanes->needed <= lanes_in_operation(port) &&
         lanes->low.length <= writable_entries(port->port_info.vl_arb_low_cap) &&
         lanes->high.length <= writable_entries(port->port_info.vl_arb_high_cap);
}

static bool is_forced(const osm_physp_t* port) { return port->need_update || host->subn.need_update; }

// OpenSM writes a table when it differs from its cache, which knows nothing of the daemon's writes. Bringing
// the cache up to date spares the sweep a rewrite of the whole fabric. A cache of zeros may mark a write that
// failed, which OpenSM must be left to repeat.
static void settle(const osm_physp_t* port, bool confirmed, void* cached, const void* wanted, size_t size) {
  static const uint8_t zeros[sizeof(ib_vl_arb_table_t)];
  if (!is_forced(port)) {
    if (memcmp(cached, wanted, size) == 0) return;
    if (confirmed && memcmp(cached, zeros, size) != 0) {
      memcpy(cached, wanted, size);
      return;
    }
  }
  ibshare_note_rewrite(node_guid_of(port), port->port_num);
}

// Blocks 0 and 1 are the low table, 2 and 3 the high one.
static void update_vlarb(void* context, osm_physp_t* port, uint8_t port_number, ib_vl_arb_table_t* block,
                         unsigned length, unsigned block_number) {
  (void)context;
  (void)port_number;  // 0 for every adapter port
  struct ibshare_lanes lanes;
  if (!find_lanes(port, &lanes)) {
    if (is_forced(port)) ibshare_note_rewrite(node_guid_of(port), port->port_num);
    return;
  }
  const struct ibshare_vlarb* table = block_number < 2 ? &lanes.low : &lanes.high;
  const unsigned first = block_number % 2 * IB_NUM_VL_ARB_ELEMENTS_IN_BLOCK;
  memset(block, 0, sizeof *block);
  for (unsigned i = 0; i < length && first + i < table->length; ++i) {
    block->vl_entry[i].vl = table->vl[first + i];
    block->vl_entry[i].weight = table->weight[first + i];
  }
  settle(port, lanes.confirmed, &port->vl_arb[block_number], block, length * sizeof block->vl_entry[0]);
}

static void update_sl2vl(void* context, osm_physp_t* port, uint8_t in_port, uint8_t out_port,
                         ib_slvl_table_t* table) {
  (void)context;
  (void)out_port;
  // Called for each input port in turn, two million times in a large subnet: look up once an output port.
  static const osm_physp_t* last_port;
  static bool found;
  static struct ibshare_lanes lanes;
  if (in_port == 0 || port != last_port) {
    last_port = port;
    found = find_lanes(port, &lanes);
  }
  if (!found) return;
  memcpy(table, lanes.sl2vl[in_port], sizeof *table);
  ib_slvl_table_t* cached = osm_physp_get_slvl_tbl(port, in_port);
  if (cached) settle(port, lanes.confirmed, cached, table, sizeof *table);
}

// Path records. These run on the dispatcher's threads, the hook under OpenSM's shared lock.

static cl_pfn_msgrcv_cb_t answer_path_query;  // OpenSM's own
static _Thread_local bool sl_is_open;         // this thread answers a query that names no SL

// The hook cannot see who calls it. OpenSM refuses a query that names an SL if the hook gives another, and
// also asks it for each port's SL to the manager.
static void on_path_query(void* context, void* query) {
  sl_is_open = (osm_madw_get_sa_mad_ptr(query)->comp_mask & IB_PR_COMPMASK_SL) == 0;
  answer_path_query(context, query);
  sl_is_open = false;
}

// What a path gets for which the site has no rule or partition of its own.
static uint8_t default_sl(const osm_subn_t* subnet) {
  const osm_qos_policy_t* policy = subnet->p_qos_policy;
  if (policy && policy->p_default_qos_level) return policy->p_default_qos_level->sl;
  const cl_map_item_t* item = cl_qmap_get(&subnet->prtn_pkey_tbl, cl_hton16(IB_DEFAULT_PARTIAL_PKEY));
  return item == cl_qmap_end(&subnet->prtn_pkey_tbl) ? OSM_DEFAULT_SL : ((const osm_prtn_t*)item)->sl;
}

static uint64_t port_guid_at(const osm_subn_t* subnet, ib_net16_t lid) {
  if (cl_ntoh16(lid) >= cl_ptr_vector_get_size(&subnet->port_lid_tbl)) return 0;
  const osm_port_t* port = cl_ptr_vector_get(&subnet->port_lid_tbl, cl_ntoh16(lid));
  return port ? cl_ntoh64(port->guid) : 0;
}

static uint8_t path_sl(void* context, uint8_t hint, ib_net16_t source, ib_net16_t destination) {
  (void)context;
  const osm_subn_t* subnet = &host->subn;
  if (!sl_is_open || !subnet->opt.qos || hint != default_sl(subnet)) return hint;
  const uint64_t to = port_guid_at(subnet, destination);
  return to == cl_ntoh64(subnet->sm_port_guid) ? hint
                                               : ibshare_path_sl(port_guid_at(subnet, source), to, hint);
}

// OpenSM unregisters the handler, and waits for its threads, before it deletes plugins.
static void hook_path_queries(void) {
  cl_disp_reg_info_t* handler = (cl_disp_reg_info_t*)host->sa.pr_disp_h;
  if (!handler || handler->pfn_rcv_callback == on_path_query) return;
  answer_path_query = handler->pfn_rcv_callback;
  __atomic_store_n(&handler->pfn_rcv_callback, on_path_query, __ATOMIC_RELEASE);
}

// Any update_sl2vl turns use_optimized_slvl off, so ours is there only while there are tables to give.
static void hook(osm_routing_engine_t* engine, bool has_tables) {
  if (!engine || owns_lanes(engine)) return;
  engine->update_vlarb = update_vlarb;
  if (engine->path_sl != path_sl) __atomic_store_n(&engine->path_sl, path_sl, __ATOMIC_RELEASE);
  engine->update_sl2vl = has_tables ? update_sl2vl : NULL;
}

static void hook_engines(void) {
  const bool has_tables = ibshare_has_tables();
  for (osm_routing_engine_t* engine = host->routing_engine_list; engine; engine = engine->next) {
    hook(engine, has_tables);
  }
  hook(host->default_routing_engine, has_tables);
}

// The plugin interface

static void* plugin_create(osm_opensm_t* osm) {
  if (host || !ibshare_start(osm)) return NULL;
  host = osm;
  return osm;
}

// The routing engines are already freed, so there is nothing to unhook.
static void plugin_delete(void* data) {
  (void)data;
  ibshare_stop();
  host = NULL;
}

// Other events come from any thread, some with locks held. These come from the sweeper, with none.
static void plugin_report(void* data, osm_epi_event_id_t event, void* detail) {
  (void)data;
  const bool rerouted =
      event == OSM_EVENT_ID_UCAST_ROUTING_DONE && (uintptr_t)detail == UCAST_ROUTING_REROUTE;
  if (event == OSM_EVENT_ID_HEAVY_SWEEP_START || event == OSM_EVENT_ID_HEAVY_SWEEP_DONE) {
    ibshare_sweep_begins();
    hook_engines();
    hook_path_queries();
  } else if (event == OSM_EVENT_ID_SUBNET_UP || rerouted) {
    const osm_routing_engine_t* engine = host->routing_engine_used;
    ibshare_subnet_ready(engine && engine->name ? engine->name : "none", engine && owns_lanes(engine));
  }
}

__attribute__((visibility("default")))
osm_event_plugin_t osm_event_plugin = {OSM_VERSION, plugin_create, plugin_delete, plugin_report};
