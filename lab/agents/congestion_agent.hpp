#pragma once

#include <unordered_map>

#include "lab/agents/agents.hpp"
#include "lab/agents/request.hpp"

namespace ibshare::lab {

// The congestion control class of every device.
class CongestionAgent {
 public:
  CongestionAgent(Engine& engine, const Firmware& firmware) : engine_(engine), firmware_(firmware) {}

  MadStatus answer(Request& request);
  // What a Set must carry, or 0.
  [[nodiscard]] std::uint64_t key(PortId port) const;

 private:
  MadStatus key_info(Request& request);
  MadStatus switch_log(Request& request);
  MadStatus switch_setting(Request& request);
  MadStatus adapter_setting(Request& request);
  MadStatus table_block(Request& request);

  Engine& engine_;
  const Firmware& firmware_;
  // As last set, for the fields that the engine has no use for.
  std::unordered_map<PortId, ib_cong_key_info_t> keys_;
  std::unordered_map<PortId, ib_sw_cong_setting_t> switches_;
  std::unordered_map<PortId, ib_ca_cong_setting_t> adapters_;
};

}  // namespace ibshare::lab
