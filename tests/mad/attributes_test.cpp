#include <gmock/gmock.h>

#include "mad/congestion_attributes.hpp"
#include "mad/header.hpp"
#include "mad/subnet_attributes.hpp"

namespace ibshare::mad {
namespace {

Bytes part(Data data, std::size_t offset, std::size_t size) { return {&data[offset], &data[offset] + size}; }

TEST(Attributes, ACongestionRequestHasVersionTwoAndItsKeyAtByte24) {
  const Packet packet = encode({Lid{5}, Attribute::congestion_control_table, 1, Method::set, {0xab}},
                               0x01020304, Key{0x1122334455667788});
  EXPECT_EQ(part(packet.bytes, 0, 32),
            (Bytes{1, 0x21, 2, 2, 0, 0, 0, 0, 0,    0,    0,    0,    1,    2,    3,    4,
                   0, 0x17, 0, 0, 0, 0, 0, 1, 0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88}));
  EXPECT_EQ(packet.bytes[64], 0xab);
}

TEST(Attributes, TheVictimMaskIsBigEndian) {
  SwitchCc setting{.threshold = 15, .packet_size = 8, .marking_rate = 0x0102};
  setting.victim_mask.set(1).set(9).set(255);
  const Bytes data = encode_switch_cc(setting);
  EXPECT_EQ(part(data, 0, 5), (Bytes{0, 0, 0, 0x1f, 0x80}));
  EXPECT_EQ(part(data, 34, 2), (Bytes{2, 2}));
  EXPECT_EQ(part(data, 68, 8), (Bytes{0xf0, 8, 0, 0, 0, 0, 1, 2}));
  EXPECT_EQ(canonical_cc(Attribute::switch_congestion_setting, data), data);
}

TEST(Attributes, AdapterSettingsAreBySlOnEverySl) {
  std::array<SlCc, sl_count> by_sl{};
  by_sl[15] = {0x0304, 5, 6};
  const Bytes data = encode_adapter_cc(by_sl);
  EXPECT_EQ(part(data, 0, 4), (Bytes{0, 1, 0xff, 0xff}));
  EXPECT_EQ(part(data, 124, 8), (Bytes{3, 4, 5, 0, 6, 0, 0, 0}));
  EXPECT_EQ(canonical_cc(Attribute::ca_congestion_setting, data), data);
}

TEST(Attributes, EveryTableBlockCarriesTheLimit) {
  CcTable table(66);
  table[64] = {1, 0x3fff};
  table[65] = {3, 0x0102};
  const std::vector<Bytes> blocks = encode_cc_table(table);
  ASSERT_EQ(blocks.size(), 2);
  EXPECT_EQ(part(blocks[1], 0, 10), (Bytes{0, 65, 0, 0, 0x7f, 0xff, 0xc1, 0x02, 0, 0}));
  EXPECT_EQ(decode_cc_table_limit(blocks[0]), 65);
}

TEST(Attributes, ExtendedSpeedsCountOnlyWhereThePortOffersThem) {
  Bytes info(64);
  info[31] = 16;      // 2x
  info[35] = 4 << 4;  // QDR
  info[62] = 8 << 4;  // NDR
  EXPECT_EQ(decode_link_type(info, false), (LinkType{2, Speed::qdr}));
  EXPECT_EQ(decode_link_type(info, true), (LinkType{2, Speed::ndr}));
}

}  // namespace
}  // namespace ibshare::mad
