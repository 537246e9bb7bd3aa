#include "base/team.h"

#include <omp.h>
#include <pthread.h>

#include <mutex>
#include <optional>
#include <thread>

namespace hornbeam {
namespace {

void (*interrupt_hook)() = nullptr;

// Unwinds a task after another thread has failed.
struct Cancelled : std::exception {};

// Spins briefly, then offers the core to other processes between looks.
template <class Condition>
void wait_until(const Condition& condition) {
  for (size_t spins = 0; !condition(); ++spins) {
    if (spins > 200) std::this_thread::yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
}

// The owner takes tasks from the front of its share, others from the back.
std::optional<size_t> claim(std::atomic<uint64_t>& range, bool owner) {
  uint64_t seen = range.load();
  while (true) {
    const uint64_t first = seen & 0xffffffff;
    const uint64_t end = seen >> 32;
    if (first == end) return std::nullopt;
    const uint64_t rest = owner ? seen + 1 : seen - (uint64_t{1} << 32);
    if (range.compare_exchange_weak(seen, rest)) return owner ? first : end - 1;
  }
}

// A forked child inherits libgomp's record of its threads but not the threads, and would wait
// for them forever. So they are dismissed before each fork; the next region starts new ones.
// LLVM's runtime looks after itself.
void survive_forks() {
#ifndef KMP_VERSION_MAJOR
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
  });
#endif
}

}  // namespace

void set_interrupt_hook(void (*hook)()) { interrupt_hook = hook; }

int openmp_thread_limit() {
  survive_forks();
  return omp_get_max_threads();
}

int threads_for(size_t work, int threads) {
  constexpr size_t kWorthAThread = 30'000;
  return static_cast<int>(std::clamp<size_t>(work / kWorthAThread, 1, std::max(threads, 1)));
}

void Team::run(int threads, const std::function<void(Team&)>& algorithm) {
  // When other processes hold the cores, the barriers at a region's two ends can each spin away a
  // whole time slice. If they outlast the work, this caller works alone for a while.
  thread_local Clock::time_point alone_until;
  const Clock::time_point opened = Clock::now();
  Team team(opened < alone_until ? 1 : threads);
  if (team.size() == 1) {
    algorithm(team);
    return;
  }
  survive_forks();
  std::exception_ptr exception;
  Clock::duration working{};
#pragma omp parallel num_threads(threads)
  if (omp_get_thread_num() == 0) {
    try {
      const Clock::time_point started = Clock::now();
      algorithm(team);
      working = Clock::now() - started;
    } catch (...) {
      exception = std::current_exception();
    }
    team.closed_ = true;
  } else {
    team.serve(static_cast<size_t>(omp_get_thread_num()));
  }
  if (exception) std::rethrow_exception(exception);
  const Clock::time_point closed = Clock::now();
  const Clock::duration waiting = closed - opened - working;
  constexpr Clock::duration kTimeSlice = std::chrono::milliseconds(3);
  if (waiting > std::max(working, kTimeSlice)) alone_until = closed + 30 * kTimeSlice;
}

void Team::check_interrupt(size_t thread) {
  if (failed_.load(std::memory_order_relaxed)) throw Cancelled();
  if (thread != 0 || interrupt_hook == nullptr) return;
  const Clock::time_point now = Clock::now();
  if (now - last_hook_ < std::chrono::milliseconds(100)) return;
  last_hook_ = now;
  interrupt_hook();
}

void Team::run_loop(size_t count, const Task& body) {
  if (count <= 1 || size() == 1) {
    for (size_t task = 0; task < count; ++task) {
      check_interrupt(0);
      body(task, 0);
    }
    return;
  }
  body_ = &body;
  unfinished_ = count;
  for (size_t thread = 0; thread < size(); ++thread) {
    const uint64_t first = share_start(count, thread);
    const uint64_t end = share_start(count, thread + 1);
    shares_[thread].range.store(first | end << 32, std::memory_order_release);
  }
  ++loops_started_;
  work(0);
  wait_until([this] {
    try {
      if (!failed_) check_interrupt(0);
    } catch (...) {
      record_exception();
    }
    return unfinished_ == 0;
  });
  if (failed_.exchange(false)) std::rethrow_exception(exception_);
}

void Team::serve(size_t thread) {
  uint64_t seen = 0;
  while (!closed_) {
    wait_until([&] { return loops_started_ != seen || closed_; });
    seen = loops_started_;
    work(thread);
  }
}

void Team::work(size_t thread) {
  size_t finished = 0;
  for (size_t offset = 0; offset < size(); ++offset) {
    Share& share = shares_[(thread + offset) % size()];
    while (const std::optional<size_t> task = claim(share.range, offset == 0)) {
      try {
        if (!failed_.load(std::memory_order_relaxed)) {
          check_interrupt(thread);
          (*body_)(*task, thread);
        }
      } catch (...) {
        record_exception();
      }
      ++finished;
    }
  }
  if (finished > 0) unfinished_ -= finished;
}

void Team::record_exception() {
  if (!failed_.exchange(true)) exception_ = std::current_exception();
}

}  // namespace hornbeam
