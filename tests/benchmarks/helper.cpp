// For scripts/bench.
//   bench-helper topology FILE   rewrites a topology so that ibsim loads it
//   bench-helper bare-loop FILE  prints the Sets a second of the plainest libibumad loop on that fabric
#include <fmt/core.h>
#include <infiniband/umad.h>

#include <cstring>

#include "formats/topology_file.hpp"
#include "mad/header.hpp"
#include "mad/subnet_attributes.hpp"

namespace {

using namespace ibshare;

constexpr std::size_t window = 64;
constexpr int timeout_ms = 10'000;

// Sends each packet, whose TID is its index, and stores the reply in its place. No checks and no retries.
bool exchange(int port, int agent, std::vector<mad::Packet>& packets) {
  std::array<std::uint64_t, 64> buffer{};
  void* bytes = umad_get_mad(buffer.data());
  mad::Packet reply;
  for (std::size_t sent = 0, received = 0; received < packets.size(); ++received) {
    for (; sent < packets.size() && sent - received < window; ++sent) {
      std::memcpy(bytes, packets[sent].bytes.data(), reply.bytes.size());
      umad_set_addr(buffer.data(), raw(packets[sent].lid), 0, 0, 0);
      if (umad_send(port, agent, buffer.data(), reply.bytes.size(), timeout_ms, 0) < 0) return false;
    }
    int length = reply.bytes.size();
    if (umad_recv(port, buffer.data(), &length, timeout_ms) < 0 || umad_status(buffer.data()) != 0)
      return false;
    std::memcpy(reply.bytes.data(), bytes, reply.bytes.size());
    packets.at(mad::decode_header(reply).tid).bytes = reply.bytes;
  }
  return true;
}

// Reads every port's low table, and then times writing the same values back.
int bare_loop(const Fabric& fabric) {
  std::vector<mad::Packet> packets;
  for (const PortId id : fabric.ports().ids()) {
    if (!fabric[id].linked()) continue;
    const unsigned number = fabric.node_of(id).is_switch() ? fabric[id].number : 0;
    packets.push_back(mad::encode(
        {fabric.lid_of(id), mad::Attribute::vl_arbitration, mad::vl_arb_modifier(false, 0, number)},
        packets.size(), {}));
  }
  const int port = umad_init() < 0 ? -1 : umad_open_port(nullptr, 0);
  const int agent = umad_register(port, raw(mad::Class::subnet), 1, 0, nullptr);
  if (agent < 0 || !exchange(port, agent, packets)) return 1;
  for (mad::Packet& packet : packets) packet.bytes[3] = raw(mad::Method::set);
  const TimePoint start = std::chrono::steady_clock::now();
  if (!exchange(port, agent, packets)) return 1;
  fmt::print("{:.0f}\n", packets.size() / seconds(std::chrono::steady_clock::now() - start));
  return umad_close_port(port);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view job = argc == 3 ? argv[1] : "";
  if (job != "topology" && job != "bare-loop") {
    fmt::print(stderr, "usage: bench-helper topology|bare-loop FILE\n");
    return 2;
  }
  Result<Fabric> fabric = formats::read_topology(argv[2]);
  if (!fabric) {
    fmt::print(stderr, "{}\n", fabric.error().text());
    return 2;
  }
  fabric->assign_missing_lids();
  if (job == "bare-loop") return bare_loop(*fabric);
  fmt::print("{}", formats::format_topology(*fabric));
}
