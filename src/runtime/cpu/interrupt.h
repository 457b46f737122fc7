// Lets Ctrl-C stop a long kernel. Python runs its signal handlers only when the calling thread asks.
#pragma once

#include <atomic>
#include <chrono>
#include <ctime>

namespace rotated_ops {

// Runs Python's signal handlers, and throws what they raise.
void handle_signals();

// What a thread throws once another thread of its job has failed.
struct Abandoned {};

struct Watch {
  bool is_caller = false;
  double last_look = 0;
  const std::atomic<bool>* job_failed = nullptr;
};
inline thread_local Watch this_thread_watch;

inline double precise_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Good to a few milliseconds, and several times as quick to read.
inline double rough_seconds() {
#ifdef CLOCK_MONOTONIC_COARSE
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return double(now.tv_sec) + 1e-9 * double(now.tv_nsec);
#else
  return precise_seconds();
#endif
}

// Throws if the call is to stop. It takes a few nanoseconds. parallel_for calls it between tasks, and
// a task that can run for long calls it too.
__attribute__((noinline)) inline void poll_interrupt() {
  constexpr double kSecondsBetweenLooks = 0.1;  // a look takes the GIL
  Watch& watch = this_thread_watch;
  if (watch.job_failed && watch.job_failed->load(std::memory_order_relaxed)) throw Abandoned();
  if (!watch.is_caller || rough_seconds() < watch.last_look + kSecondsBetweenLooks) return;
  handle_signals();
  watch.last_look = rough_seconds();
}

}  // namespace rotated_ops
