#include "mad/local_port.hpp"

#include <endian.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <infiniband/umad.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <optional>
#include <span>

namespace ibshare::mad {
namespace {

using DeviceList = std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)>;

constexpr std::uint32_t sm_disabled_bit = 1U << 10;

// Performance and congestion agents answer only full members, so a limited membership is the last resort.
int default_pkey_index(std::span<const std::uint16_t> pkeys) {
  auto found = std::ranges::find(pkeys, 0xffff);
  if (found == pkeys.end()) found = std::ranges::find(pkeys, 0x7fff);
  return found == pkeys.end() ? 0 : static_cast<int>(found - pkeys.begin());
}

std::optional<LocalPort> query_verbs_port(ibv_context* context, std::uint8_t number) {
  ibv_port_attr attributes{};
  ibv_gid gid{};
  if (ibv_query_port(context, number, &attributes) != 0 || attributes.link_layer == IBV_LINK_LAYER_ETHERNET ||
      ibv_query_gid(context, number, 0, &gid) != 0) {
    return std::nullopt;
  }
  std::vector<std::uint16_t> pkeys(attributes.pkey_tbl_len);
  for (std::size_t index = 0; index < pkeys.size(); ++index) {
    __be16 pkey = 0;
    if (ibv_query_pkey(context, number, static_cast<int>(index), &pkey) == 0) pkeys[index] = be16toh(pkey);
  }
  return LocalPort{ibv_get_device_name(context->device),
                   number,
                   Guid{be64toh(gid.global.interface_id)},
                   Lid{attributes.lid},
                   Lid{attributes.sm_lid},
                   attributes.state == IBV_PORT_ACTIVE,
                   default_pkey_index(pkeys),
                   (attributes.port_cap_flags & sm_disabled_bit) == 0};
}

void add_verbs_ports(std::vector<LocalPort>& ports) {
  int count = 0;
  const DeviceList devices(ibv_get_device_list(&count), ibv_free_device_list);
  for (int i = 0; devices && i < count; ++i) {
    const std::unique_ptr<ibv_context, decltype(&ibv_close_device)> context(ibv_open_device(devices.get()[i]),
                                                                            ibv_close_device);
    ibv_device_attr attributes{};
    if (!context || ibv_query_device(context.get(), &attributes) != 0) continue;
    for (int number = 1; number <= attributes.phys_port_cnt; ++number) {
      if (auto port = query_verbs_port(context.get(), number)) ports.push_back(std::move(*port));
    }
  }
}

void add_umad_ports(std::vector<LocalPort>& ports) {
  const std::unique_ptr<umad_device_node, decltype(&umad_free_ca_device_list)> list(
      umad_init() < 0 ? nullptr : umad_get_ca_device_list(), umad_free_ca_device_list);
  for (const umad_device_node* each = list.get(); each != nullptr; each = each->next) {
    umad_ca_t device{};
    if (umad_get_ca(each->ca_name, &device) < 0) continue;
    for (const umad_port_t* port : device.ports) {
      if (port == nullptr || std::string_view(port->link_layer) == "Ethernet") continue;
      ports.push_back({each->ca_name, port->portnum, Guid{be64toh(port->port_guid)},
                       static_cast<Lid>(port->base_lid), static_cast<Lid>(port->sm_lid),
                       port->state == IBV_PORT_ACTIVE, default_pkey_index({port->pkeys, port->pkeys_size}),
                       (be32toh(port->capmask) & sm_disabled_bit) == 0});
    }
    umad_release_ca(&device);
  }
  std::ranges::stable_sort(ports, {}, &LocalPort::device);
}

// Whichever half of a multi-plane port is given, the result is its data device, with the other for SMPs.
LocalPort with_both_halves(const std::vector<LocalPort>& ports, const LocalPort& port) {
  const LocalPort* data = &port;
  const LocalPort* smi = &port;
  for (const LocalPort& other : ports) {
    if (other.guid != port.guid || other.sends_smps == port.sends_smps) continue;
    if (!other.sends_smps) data = &other;
    if (other.sends_smps && (smi == &port || (other.active && !smi->active))) smi = &other;
  }
  LocalPort whole = *data;
  whole.sends_smps = smi->sends_smps;
  whole.smi_device = smi->device;
  whole.smi_number = smi->number;
  return whole;
}

std::optional<PortEvent> translate(ibv_event_type type) {
  switch (type) {
    case IBV_EVENT_PORT_ACTIVE:
      return PortEvent::up;
    case IBV_EVENT_PORT_ERR:
      return PortEvent::down;
    case IBV_EVENT_LID_CHANGE:
    case IBV_EVENT_PKEY_CHANGE:
      return PortEvent::address_changed;
    case IBV_EVENT_SM_CHANGE:
    case IBV_EVENT_CLIENT_REREGISTER:
      return PortEvent::manager_changed;
    default:
      return std::nullopt;
  }
}

}  // namespace

Result<LocalPort> find_local_port(const PortChoice& choice) {
  std::vector<LocalPort> ports;
  add_umad_ports(ports);
  // A verbs device that libibumad does not list cannot send MADs.
  std::vector<LocalPort> verbs_ports;
  add_verbs_ports(verbs_ports);
  for (const LocalPort& port : verbs_ports) {
    const auto same = std::ranges::find_if(ports, [&](const LocalPort& other) {
      return other.device == port.device && other.number == port.number;
    });
    if (same != ports.end()) *same = port;
  }
  if (ports.empty()) {
    return fail({}, "this host has no InfiniBand port", "load the adapter's driver and the ib_umad module");
  }
  std::string names;
  for (const LocalPort& port : ports) {
    names += fmt::format("{}{}/{} ({})", names.empty() ? "" : ", ", port.device, port.number,
                         to_string(port.guid));
  }
  std::vector<LocalPort> matches;
  for (const LocalPort& port : ports) {
    if ((choice.device.empty() || port.device == choice.device) &&
        (choice.number == 0 || port.number == choice.number) &&
        (choice.guid == Guid{} || port.guid == choice.guid)) {
      matches.push_back(with_both_halves(ports, port));
    }
  }
  if (matches.empty())
    return fail({}, "no local InfiniBand port matches the one asked for", "choose from " + names);
  return std::ranges::max(matches, {},
                          [](const LocalPort& port) { return std::pair(port.active, port.sends_smps); });
}

std::unique_ptr<PortWatch> PortWatch::open(const LocalPort& port) {
  int count = 0;
  const DeviceList devices(ibv_get_device_list(&count), ibv_free_device_list);
  for (int i = 0; devices && i < count; ++i) {
    if (port.device != ibv_get_device_name(devices.get()[i])) continue;
    ibv_context* context = ibv_open_device(devices.get()[i]);
    if (context == nullptr) return nullptr;
    std::unique_ptr<PortWatch> watch(new PortWatch(context, port.number));
    const int flags = fcntl(context->async_fd, F_GETFL);
    if (fcntl(context->async_fd, F_SETFL, flags | O_NONBLOCK) < 0) return nullptr;
    return watch;
  }
  return nullptr;
}

PortWatch::~PortWatch() { ibv_close_device(context_); }

std::vector<PortEvent> PortWatch::read() {
  std::vector<PortEvent> events;
  ibv_async_event event{};
  while (ibv_get_async_event(context_, &event) == 0) {
    if (event.event_type == IBV_EVENT_DEVICE_FATAL) events.push_back(PortEvent::device_failed);
    const auto known = translate(event.event_type);
    if (known && event.element.port_num == number_) events.push_back(*known);
    ibv_ack_async_event(&event);
  }
  return events;
}

}  // namespace ibshare::mad
