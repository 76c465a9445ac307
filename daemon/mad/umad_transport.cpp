#include "mad/umad_transport.hpp"

#include <endian.h>
#include <fmt/core.h>
#include <infiniband/umad.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <system_error>
#include <thread>
#include <utility>

#include "mad/fields.hpp"
#include "mad/pace.hpp"

namespace ibshare::mad {
namespace {

// Room for the header of any libibumad version.
constexpr std::size_t umad_buffer_bytes = 512;
// libumad2sim's poll fails now and then for no reason; a device that has gone fails every time.
constexpr int failures_until_broken = 50;

int whole_milliseconds(Duration duration) {
  const auto count = std::chrono::ceil<std::chrono::milliseconds>(duration).count();
  return static_cast<int>(std::clamp<std::int64_t>(count, 0, 60'000));
}

}  // namespace

UmadTransport::UmadTransport(UmadOptions options)
    : options_(std::move(options)), buffer_(umad_buffer_bytes / sizeof(std::uint64_t)) {}

UmadTransport::~UmadTransport() { close(); }

Result<std::unique_ptr<UmadTransport>> UmadTransport::open(UmadOptions options) {
  std::unique_ptr<UmadTransport> transport(new UmadTransport(std::move(options)));
  if (const auto opened = transport->reopen(); !opened) return fail(opened.error());
  return transport;
}

Result<> UmadTransport::reopen() {
  close();
  broken_ = true;
  const auto port = find_local_port(options_.port);
  if (!port) return fail(port.error());
  port_ = *port;
  // Another port may lead to another subnet.
  options_.port = {.guid = port_.guid};
  std::map<std::pair<std::string, int>, int> opened;
  for (const Class kind : options_.classes) {
    const auto device = kind == Class::subnet ? std::pair(port_.smi_device, port_.smi_number)
                                              : std::pair(port_.device, port_.number);
    const auto failure = [&](std::string_view action, int error) {
      close();
      return fail(
          {},
          fmt::format("cannot {} {}/{}: {}", action, device.first, device.second,
                      std::generic_category().message(error)),
          kind == Class::subnet && !port_.sends_smps
              ? "use a physical function, or add a multi-plane adapter's SMI device with 'rdma dev add'"
              : "load the ib_umad module, and run as a user that may open /dev/infiniband/umad*");
    };
    if (!opened.contains(device)) {
      const int descriptor = umad_open_port(device.first.c_str(), device.second);
      if (descriptor < 0) return failure("open", -descriptor);
      descriptors_.push_back(opened[device] = descriptor);
    }
    // With no method mask the agent gets only replies to its own requests.
    const int agent = umad_register(opened[device], raw(kind), kind == Class::congestion ? 2 : 1, 0, nullptr);
    if (agent < 0) return failure(fmt::format("register class {:#04x} on", raw(kind)), -agent);
    agents_.push_back({kind, opened[device], agent});
  }
  broken_ = false;
  return {};
}

void UmadTransport::close() {
  for (const Registration& each : std::exchange(agents_, {})) umad_unregister(each.descriptor, each.agent);
  for (const int descriptor : std::exchange(descriptors_, {})) umad_close_port(descriptor);
}

int UmadTransport::await(int milliseconds) const {
  if (descriptors_.size() == 1) {
    const int error = umad_poll(descriptors_[0], milliseconds);
    return error < 0 ? error : descriptors_[0];
  }
  std::array<pollfd, 2> polled{
      {{umad_get_fd(descriptors_[0]), POLLIN}, {umad_get_fd(descriptors_[1]), POLLIN}}};
  const int ready = poll(polled.data(), polled.size(), milliseconds);
  if (ready <= 0) return ready == 0 ? -ETIMEDOUT : -EIO;
  return descriptors_[polled[0].revents != 0 ? 0 : 1];
}

bool UmadTransport::send(const Packet& packet) {
  const auto kind = static_cast<Class>(field(packet.bytes, IB_MAD_MGMTCLASS_F));
  const auto agent = std::ranges::find(agents_, kind, &Registration::kind);
  if (agent == agents_.end()) return false;
  void* umad = buffer_.data();
  std::memset(umad, 0, umad_size());
  std::memcpy(umad_get_mad(umad), packet.bytes.data(), packet.bytes.size());
  const bool smp = kind == Class::subnet;
  umad_set_addr(umad, raw(packet.lid), smp ? 0 : 1, 0, smp ? 0 : static_cast<int>(IB_DEFAULT_QP1_QKEY));
  umad_set_pkey(umad, smp ? 0 : port_.pkey_index);
  // Without a timeout the kernel would expect no reply, and drop it.
  const int timeout = std::max(whole_milliseconds(longest_wait * options_.timeout), 1);
  errno = 0;
  if (umad_send(agent->descriptor, agent->agent, umad, static_cast<int>(packet.bytes.size()), timeout, 0) ==
      0) {
    return true;
  }
  broken_ = broken_ || errno == ENODEV || errno == EIO;
  return false;
}

std::optional<Packet> UmadTransport::receive(TimePoint deadline) {
  for (int failures = 0; !descriptors_.empty() && failures < failures_until_broken; ++failures) {
    const TimePoint start = now();
    const int ready = await(deadline > start ? whole_milliseconds(deadline - start) : 0);
    if (ready == -ETIMEDOUT) return std::nullopt;
    void* umad = buffer_.data();
    Packet packet;
    int length = static_cast<int>(packet.bytes.size());
    if (ready < 0 || umad_recv(ready, umad, &length, 0) < 0) continue;
    packet.lid = Lid{be16toh(umad_get_mad_addr(umad)->lid)};
    std::memcpy(packet.bytes.data(), umad_get_mad(umad), std::min<std::size_t>(length, packet.bytes.size()));
    if (umad_status(umad) != 0) put(packet.bytes, IB_MAD_RESPONSE_F, 0);
    return packet;
  }
  broken_ = broken_ || !descriptors_.empty();
  std::this_thread::sleep_until(deadline);
  return std::nullopt;
}

TimePoint UmadTransport::now() const { return std::chrono::steady_clock::now(); }

}  // namespace ibshare::mad
