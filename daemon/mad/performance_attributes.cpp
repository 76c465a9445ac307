#include "mad/performance_attributes.hpp"

#include "mad/fields.hpp"

namespace ibshare::mad {
namespace {

std::uint64_t counter32(Data data, MAD_FIELDS name) {
  const std::uint32_t value = field(data, name);
  return value == 0xffffffff ? stuck_counter : value;
}

}  // namespace

PerformanceOffer decode_performance_offer(Data data) {
  const std::uint32_t mask = field(data, IB_CPI_CAPMASK_F);
  // Bit 10 offers the extended attribute without its unicast and multicast counters.
  const bool extended = (mask & (1U << 9 | 1U << 10)) != 0;
  return {.all_ports = (mask & 1U << 8) != 0,
          .extended = extended,
          .wait = (mask & 1U << 12) != 0,
          .extended_wait = extended && (field(data, IB_CPI_CAPMASK2_F) & 1U << 1) != 0};
}

Request read_counters(Lid lid, Attribute attribute, std::uint8_t port) {
  Request request{.lid = lid, .attribute = attribute, .data = Bytes(4)};
  put(request.data, IB_PC_PORT_SELECT_F, port);
  return request;
}

Request clear_xmit_wait(Lid lid, std::uint8_t port) {
  Request request{lid, Attribute::port_counters, 0, Method::set, Bytes(IB_SMP_DATA_SIZE)};
  put(request.data, IB_PC_PORT_SELECT_F, port);
  put(request.data, IB_PC_COUNTER_SELECT2_F, 1);
  return request;
}

Request clear_xmit_data_by_sl(Lid lid, std::uint8_t port, std::uint16_t sls) {
  Request request{lid, Attribute::port_xmit_data_sl, 0, Method::set, Bytes(IB_SMP_DATA_SIZE)};
  put(request.data, IB_PC_PORT_SELECT_F, port);
  put(request.data, IB_PC_COUNTER_SELECT_F, sls);
  return request;
}

PortCounters decode_port_counters(Data data) {
  return {static_cast<std::uint8_t>(field(data, IB_PC_PORT_SELECT_F)), counter32(data, IB_PC_XMT_BYTES_F),
          counter32(data, IB_PC_RCV_BYTES_F), counter32(data, IB_PC_XMT_PKTS_F),
          counter32(data, IB_PC_XMT_WAIT_F)};
}

PortCounters decode_extended_counters(Data data) {
  return {static_cast<std::uint8_t>(field(data, IB_PC_EXT_PORT_SELECT_F)),
          field64(data, IB_PC_EXT_XMT_BYTES_F), field64(data, IB_PC_EXT_RCV_BYTES_F),
          field64(data, IB_PC_EXT_XMT_PKTS_F), field64(data, IB_PC_EXT_XMT_WAIT_F)};
}

std::array<std::uint64_t, sl_count> decode_xmit_words_by_sl(Data data) {
  std::array<std::uint64_t, sl_count> words{};
  for (std::size_t sl = 0; sl < sl_count; ++sl) {
    words[sl] = counter32(data, static_cast<MAD_FIELDS>(IB_PC_XMT_DATA_SL0_F + sl));
  }
  return words;
}

}  // namespace ibshare::mad
