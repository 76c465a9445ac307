#include "service/mad_worker.hpp"

#include <gtest/gtest.h>
#include <poll.h>

#include <atomic>

namespace ibshare::service {
namespace {

// Each job lasts until it is cancelled.
class EndlessRunner final : public JobRunner {
 public:
  Outcome run(const Job& /*job*/) override {
    cancelled_.wait(false);
    return {.mads = {.sent = ++runs_}};
  }
  void cancel() override {
    cancelled_ = true;
    cancelled_.notify_all();
  }
  void resume() override { cancelled_ = false; }

 private:
  std::atomic<bool> cancelled_ = false;
  std::uint64_t runs_ = 0;
};

TEST(MadWorker, ACancelIsNeverLostHoweverSoonItComes) {
  EndlessRunner runner;
  MadWorker worker(runner);
  for (std::uint64_t job = 1; job <= 200; ++job) {
    worker.start(WatchJob{});
    EXPECT_FALSE(worker.take());
    worker.cancel();
    pollfd done{worker.descriptor(), POLLIN, 0};
    ASSERT_EQ(poll(&done, 1, 60'000), 1);
    EXPECT_EQ(worker.take().value().mads.sent, job);
  }
  worker.start(WatchJob{});
}

}  // namespace
}  // namespace ibshare::service
