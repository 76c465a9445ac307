#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "service/jobs.hpp"

namespace ibshare::service {

// Carries out jobs with MADs. Everything but cancel() and resume() belongs to one thread.
class JobRunner {
 public:
  virtual ~JobRunner() = default;

  virtual Outcome run(const Job& job) = 0;
  // The running job, and later ones, skip what they have not yet sent, until resume().
  virtual void cancel() = 0;
  virtual void resume() = 0;
};

// The MAD thread. libibumad's descriptor cannot join an event loop under ibsim, and a sync can take minutes.
class MadWorker {
 public:
  // The runner must outlive it.
  explicit MadWorker(JobRunner& runner);
  ~MadWorker();
  MadWorker(const MadWorker&) = delete;
  MadWorker& operator=(const MadWorker&) = delete;

  // Only once the last job's outcome has been taken.
  void start(Job job);
  void cancel() { runner_.cancel(); }
  // Readable when there is an outcome.
  [[nodiscard]] int descriptor() const { return done_.get(); }
  std::optional<Outcome> take();

 private:
  void run();

  JobRunner& runner_;
  wire::UniqueFd done_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Job> job_;
  std::optional<Outcome> outcome_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace ibshare::service
