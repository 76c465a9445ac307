#include "mad/header.hpp"

#include <algorithm>
#include <cassert>

#include "mad/fields.hpp"

namespace ibshare::mad {
namespace {

std::size_t data_offset(Attribute attribute) {
  return attribute == Attribute::congestion_log ? IB_CC_LOG_DATA_OFFS : IB_SMP_DATA_OFFS;
}

}  // namespace

Packet encode(const Request& request, std::uint32_t tid, Key key) {
  Packet packet{request.lid};
  const Class kind = class_of(request.attribute);
  put(packet.bytes, IB_MAD_BASEVER_F, 1);
  put(packet.bytes, IB_MAD_MGMTCLASS_F, raw(kind));
  put(packet.bytes, IB_MAD_CLASSVER_F, kind == Class::congestion ? 2 : 1);
  put(packet.bytes, IB_MAD_METHOD_F, raw(request.method));
  mad_set_field64(packet.bytes.data(), 0, IB_MAD_TRID_F, tid);
  put(packet.bytes, IB_MAD_ATTRID_F, raw(request.attribute) & 0xffffU);
  put(packet.bytes, IB_MAD_ATTRMOD_F, request.modifier);
  mad_set_field64(packet.bytes.data(), 0, IB_MAD_MKEY_F, raw(key));
  const std::size_t offset = data_offset(request.attribute);
  assert(offset + request.data.size() <= packet.bytes.size());
  std::ranges::copy(request.data, packet.bytes.begin() + offset);
  return packet;
}

Header decode_header(const Packet& packet) {
  const Data bytes = packet.bytes;
  const bool response = field(bytes, IB_MAD_RESPONSE_F) != 0;
  return {.tid = static_cast<std::uint32_t>(field64(bytes, IB_MAD_TRID_F)),
          .response = response,
          .get_response = response && field(bytes, IB_MAD_METHOD_F) == raw(Method::get),
          .attribute = Attribute{field(bytes, IB_MAD_MGMTCLASS_F) << 16 | field(bytes, IB_MAD_ATTRID_F)},
          .modifier = field(bytes, IB_MAD_ATTRMOD_F),
          .status = static_cast<std::uint16_t>(field(bytes, IB_MAD_STATUS_F))};
}

Data attribute_data(const Packet& packet, Attribute attribute) {
  return Data(packet.bytes).subspan(data_offset(attribute));
}

}  // namespace ibshare::mad
