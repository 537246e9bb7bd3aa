// The threads of one call into the core.
//
// A Team is a single OpenMP region. Its first thread runs the algorithm and hands out loops; the
// others wait for tasks. A loop ends when its tasks are done, not when every thread has arrived,
// so a thread that lost its core to another process holds nobody up.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <vector>

#include "base/span.h"

namespace hornbeam {

// The hook is called about ten times a second during long work, on the calling thread. It stops
// the work by throwing.
void set_interrupt_hook(void (*hook)());

// OpenMP's limit: the CPUs this process may use, unless OMP_NUM_THREADS or threadpoolctl set it.
int openmp_thread_limit();

// At most `threads`, and few enough that each has a worthwhile share of `work`, which is counted
// in steps of about a nanosecond.
int threads_for(size_t work, int threads);

class Team {
 public:
  static void run(int threads, const std::function<void(Team&)>& algorithm);

  size_t size() const { return shares_.size(); }

  // The first of a thread's share of `count` tasks. Its own go in order; others take from the end.
  size_t share_start(size_t count, size_t thread) const {
    return divide_up(count * thread, size());
  }

  // Calls body(task, thread) for each task below `count`, then rethrows the first exception, if
  // any. Thread t starts on the t-th share of the tasks, so like loops find their data in cache.
  // Loops do not nest.
  template <class Body>
  void for_each(size_t count, const Body& body) {
    run_loop(count, std::cref(body));
  }

  // Calls body(first, count, thread) for consecutive blocks that cover `total` items.
  template <class Body>
  void for_each_block(size_t total, size_t block, const Body& body) {
    for_each(divide_up(total, block), [&](size_t task, size_t thread) {
      body(task * block, std::min(block, total - task * block), thread);
    });
  }

  // Throws if the work was interrupted. It runs before every task; long tasks call it too.
  void check_interrupt(size_t thread);

 private:
  using Task = std::function<void(size_t, size_t)>;
  using Clock = std::chrono::steady_clock;
  // A thread's unclaimed tasks: the first in the low half, the end in the high half.
  struct alignas(64) Share {
    std::atomic<uint64_t> range{0};
  };

  explicit Team(int threads) : shares_(static_cast<size_t>(threads)) {}
  void run_loop(size_t count, const Task& body);
  void serve(size_t thread);
  void work(size_t thread);
  void record_exception();

  std::vector<Share> shares_;
  const Task* body_ = nullptr;
  std::exception_ptr exception_;
  std::atomic<bool> failed_{false};
  std::atomic<bool> closed_{false};
  std::atomic<uint64_t> loops_started_{0};
  alignas(64) std::atomic<size_t> unfinished_{0};
  alignas(64) Clock::time_point last_hook_ = Clock::now();
};

}  // namespace hornbeam
