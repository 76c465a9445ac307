// Preloaded into OpenSM and ibshared by scripts/bench, so that one instrument counts and times both.
// It keeps these counters in the file $MAD_TAP, which the script reads and zeroes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

struct counters {
  _Atomic uint64_t smps, others, table_sets;
  _Atomic uint64_t last_table_set_ns, last_smp_ns;  // since the epoch
  _Atomic uint64_t longest_smp_pause_ns;
};

typedef int send_function(int, int, void*, int, int, int);

static struct counters* tap;
static send_function* real_send;

__attribute__((constructor)) static void open_tap(void) {
  real_send = (send_function*)dlsym(RTLD_NEXT, "umad_send");
  const char* path = getenv("MAD_TAP");
  const int file = path ? open(path, O_RDWR) : -1;
  if (file < 0) abort();
  tap = mmap(NULL, sizeof *tap, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (tap == MAP_FAILED) abort();
  close(file);
}

static void note_smp(const uint8_t* mad) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  const uint64_t now = time.tv_sec * 1000000000ULL + time.tv_nsec;
  const uint64_t last = atomic_exchange(&tap->last_smp_ns, now);
  if (last != 0 && now > last + tap->longest_smp_pause_ns) tap->longest_smp_pause_ns = now - last;
  ++tap->smps;
  // A Set of SL2VL or VL arbitration.
  if (mad[3] == 2 && mad[16] == 0 && (mad[17] == 0x17 || mad[17] == 0x18)) {
    ++tap->table_sets;
    tap->last_table_set_ns = now;
  }
}

__attribute__((visibility("default"))) int umad_send(int port, int agent, void* umad, int length,
                                                     int timeout_ms, int retries) {
  const uint8_t* mad = umad_get_mad(umad);
  if ((mad[1] & 0x7f) == 1) {
    note_smp(mad);
  } else {
    ++tap->others;
  }
  return real_send(port, agent, umad, length, timeout_ms, retries);
}
