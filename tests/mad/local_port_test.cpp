// The test stands where libibumad does. A port's descriptor is an eventfd that counts its replies.
#include <endian.h>
#include <gtest/gtest.h>
#include <infiniband/umad.h>
#include <sys/eventfd.h>

#include <list>
#include <map>

#include "mad/header.hpp"
#include "mad/umad_transport.hpp"

namespace {

struct HostDevice {
  std::string name;
  umad_port_t port{};
  umad_device_node node{};
  std::vector<int> classes;
  int kernel_timeout = 0;
};

std::list<HostDevice> host_devices;
std::map<int, HostDevice*> open_devices;

HostDevice& device_named(std::string_view name) {
  return *std::ranges::find(host_devices, name, &HostDevice::name);
}

void add_device(std::string name, std::uint64_t guid, bool sm_disabled) {
  HostDevice& added = host_devices.emplace_back(HostDevice{std::move(name)});
  added.port = {
      .portnum = 1, .state = 4, .capmask = htobe32(sm_disabled ? 0x400 : 0), .port_guid = htobe64(guid)};
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
umad_device_node* umad_get_ca_device_list() {
  umad_device_node* first = nullptr;
  for (HostDevice& device : host_devices) first = &(device.node = {first, device.name.c_str()});
  return first;
}
void umad_free_ca_device_list(umad_device_node* /*first*/) {}
int umad_get_ca(const char* name, umad_ca_t* device) {
  return device->ports[1] = &device_named(name).port, 0;
}
int umad_release_ca(umad_ca_t* /*device*/) { return 0; }
int umad_open_port(const char* name, int /*number*/) {
  return open_devices.insert_or_assign(eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK), &device_named(name))
      .first->first;
}
int umad_register(int port, int kind, int /*version*/, std::uint8_t /*rmpp*/, long* /*methods*/) {
  return open_devices.at(port)->classes.emplace_back(kind);
}
int umad_unregister(int /*port*/, int /*agent*/) { return 0; }
int umad_send(int port, int agent, void* /*umad*/, int /*length*/, int timeout, int /*retries*/) {
  open_devices.at(port)->kernel_timeout = timeout;
  return std::ranges::count(open_devices.at(port)->classes, agent) == 1 ? eventfd_write(port, 1) : -1;
}
int umad_recv(int port, void* /*umad*/, int* /*length*/, int /*timeout*/) {
  eventfd_t one = 0;
  return eventfd_read(port, &one);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace ibshare::mad {
namespace {

struct LocalPorts : ::testing::Test {
  LocalPorts() { host_devices.clear(); }
};

TEST_F(LocalPorts, ThePhysicalFunctionIsFoundBehindAHundredVirtualOnes) {
  for (int i = 0; i < 100; ++i) add_device("mlx5_" + std::to_string(i), 1 + i, true);
  add_device("mlx5_z", 500, false);
  EXPECT_EQ(find_local_port({}).value().device, "mlx5_z");
  EXPECT_EQ(find_local_port({.guid = Guid{100}}).value().device, "mlx5_99");
}

TEST_F(LocalPorts, AMultiPlanePortSendsSmpsThroughOneDeviceAndTheRestThroughTheOther) {
  for (const PortChoice& choice : {PortChoice{}, {"mlx5_0"}, {"smi0"}, {.guid = Guid{7}}}) {
    host_devices.clear();
    add_device("smi0", 7, false);
    add_device("mlx5_0", 7, true);
    const auto transport =
        UmadTransport::open({choice, {Class::subnet, Class::performance, Class::congestion}}).value();
    EXPECT_EQ(device_named("smi0").classes, std::vector{0x01});
    EXPECT_EQ(device_named("mlx5_0").classes, (std::vector{0x04, 0x21}));
    for (const Attribute attribute : {Attribute::node_info, Attribute::port_counters}) {
      EXPECT_TRUE(transport->send(encode({Lid{1}, attribute}, 1, {})));
      EXPECT_TRUE(transport->receive(transport->now()));
      EXPECT_FALSE(transport->receive(transport->now()));
    }
    EXPECT_EQ(device_named("smi0").kernel_timeout, 2000) << "or the kernel would drop a late reply";
  }
}

}  // namespace
}  // namespace ibshare::mad
