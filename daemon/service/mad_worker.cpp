#include "service/mad_worker.hpp"

#include <pthread.h>
#include <sys/eventfd.h>

namespace ibshare::service {

MadWorker::MadWorker(JobRunner& runner)
    : runner_(runner), done_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)), thread_([this] { run(); }) {}

MadWorker::~MadWorker() {
  runner_.cancel();
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void MadWorker::start(Job job) {
  // Here and not on the MAD thread, where it could undo a cancel() that was meant for this job.
  runner_.resume();
  const std::lock_guard lock(mutex_);
  job_ = std::move(job);
  changed_.notify_one();
}

std::optional<Outcome> MadWorker::take() {
  eventfd_t count = 0;
  eventfd_read(done_.get(), &count);
  const std::lock_guard lock(mutex_);
  return std::exchange(outcome_, std::nullopt);
}

void MadWorker::run() {
  pthread_setname_np(pthread_self(), "ibshared-mad");
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return job_ || stopping_; });
    if (stopping_) return;
    std::optional<Job> job = std::exchange(job_, std::nullopt);
    lock.unlock();
    Outcome outcome = runner_.run(*job);
    job.reset();
    lock.lock();
    outcome_ = std::move(outcome);
    eventfd_write(done_.get(), 1);
  }
}

}  // namespace ibshare::service
