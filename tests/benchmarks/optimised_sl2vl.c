// Preloaded into ibshared by scripts/bench, so that ibsim's switches seem to offer optimised SL2VL
// programming. Every MAD still goes to ibsim, which takes a Set for all inputs as one for the first. Replies
// about the other inputs are then given that map, so this serves only for plans that give all inputs the same
// one.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <endian.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>
#include <stdbool.h>

enum { lids = 1 << 16, ports = 256, all_inputs = 1 << 17, optimised_byte = 11 };

struct map {
  uint8_t lanes[8];
};
struct output {
  bool written;
  struct map map;
};
typedef int receive_function(int, void*, int*, int);

static struct output outputs[lids][ports];
static receive_function* real_receive;

__attribute__((constructor)) static void find_library(void) {
  real_receive = (receive_function*)dlsym(RTLD_NEXT, "umad_recv");
}

__attribute__((visibility("default"))) int umad_recv(int port, void* umad, int* length, int timeout_ms) {
  const int agent = real_receive(port, umad, length, timeout_ms);
  struct umad_smp* reply = umad_get_mad(umad);
  if (agent < 0 || umad_status(umad) != 0 || reply->mgmt_class != UMAD_CLASS_SUBN_LID_ROUTED) return agent;
  if (be16toh(reply->attr_id) == UMAD_SM_ATTR_SWITCH_INFO) reply->data[optimised_byte] |= 1;
  if (be16toh(reply->attr_id) != UMAD_SM_ATTR_SLVL_TABLE) return agent;
  const uint32_t modifier = be32toh(reply->attr_mod);
  struct output* output = &outputs[be16toh(umad_get_mad_addr(umad)->lid)][modifier % ports];
  struct map* map = (struct map*)reply->data;
  if (modifier & all_inputs) *output = (struct output){true, *map};
  if (output->written) *map = output->map;
  return agent;
}
