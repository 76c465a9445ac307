#pragma once

#include <gmock/gmock.h>

#include "lab/engine/engine.hpp"
#include "tests/support/fabrics.hpp"

namespace ibshare::lab {

// An engine whose flows each have their own meter. The trunk of the default fabric is port("sw-l").
class Bench {
 public:
  explicit Bench(Hardware hardware = {}, const Subnet& subnet = testing::dumbbell(4), std::uint64_t seed = 1)
      : engine(subnet.fabric, subnet.routes, std::move(hardware), seed) {}

  [[nodiscard]] const Fabric& fabric() const { return engine.fabric(); }
  [[nodiscard]] PortId port(std::string_view name) const { return testing::port_of(fabric(), name); }
  [[nodiscard]] NodeId node(std::string_view name) const { return fabric()[port(name)].node; }

  void flow(std::string_view from, std::string_view to, const Flow& settings = {}) {
    flow(port(from), port(to), settings);
  }
  void flow(PortId from, PortId to, Flow settings = {}) {
    settings.from = from;
    settings.to = to;
    settings.meter = meters_++;
    engine.add_flow(settings);
  }

  // Each flow's rate over a span, after a tenth as long to fill the queues.
  std::vector<Gbps> rates(Duration span) {
    engine.run_until(engine.now() + picos(span) / 10);
    std::vector<Gbps> out(meters_);
    for (std::uint32_t i = 0; i < meters_; ++i) out[i] = static_cast<double>(engine.delivered_bytes(i));
    engine.run_until(engine.now() + picos(span));
    for (std::uint32_t i = 0; i < meters_; ++i) {
      out[i] =
          (static_cast<double>(engine.delivered_bytes(i)) - out[i]) * 8 / static_cast<double>(span.count());
    }
    return out;
  }

  Engine engine;

 private:
  std::uint32_t meters_ = 0;
};

inline auto near(const std::vector<Gbps>& rates, double tolerance) {
  return ::testing::Pointwise(::testing::DoubleNear(tolerance), rates);
}

}  // namespace ibshare::lab
