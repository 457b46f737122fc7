// Spreads independent tasks over threads.
#pragma once

#include <cstdint>
#include <exception>
#include <thread>

#include "runtime/cpu/interrupt.h"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace rotated_ops {

// Waking threads costs microseconds, so a job of less than about 30 stays on the caller's.
inline int threads_for(int threads, double estimated_nanoseconds) { return estimated_nanoseconds < 30e3 ? 1 : threads; }

#ifdef _OPENMP
// A job ends only once each of its threads has had a core. Where other programs keep the cores busy,
// that takes milliseconds however small the job. So after such a wait, jobs stay on the caller's
// thread for a multiple of it.
inline std::atomic<double> alone_until{0};

inline void note_wait(double work_seconds, double wait_seconds) {
  if (wait_seconds > 1e-3 && wait_seconds > work_seconds) alone_until = rough_seconds() + 20 * wait_seconds;
}

// Waits for the other threads in a way that Ctrl-C can end.
inline void wait_for_none(const std::atomic<int>& working) {
  for (const double start = precise_seconds(); working > 0; poll_interrupt()) {
    if (precise_seconds() - start > 2e-3) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

template <class F> void share_tasks(int64_t tasks, int threads, F& run) {
  // Runs of tasks, so that two threads seldom fault in the same page of an output.
  const int64_t run_length = 1 + tasks / (8 * threads);
  std::atomic<int64_t> next{0};
  std::atomic<int> working{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  const double start = precise_seconds();
  double out_of_tasks = start;
#pragma omp parallel num_threads(threads)
  {
    const int worker = omp_get_thread_num();
    this_thread_watch.job_failed = &failed;
    working += worker > 0;
    try {
      for (int64_t task; (task = next.fetch_add(run_length)) < tasks;) {
        for (const int64_t end = task + run_length; task < end && task < tasks; ++task)
          poll_interrupt(), run(task, worker);
      }
      if (worker == 0) out_of_tasks = precise_seconds(), wait_for_none(working);
    } catch (...) {  // one that left its thread would end the process
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    working -= worker > 0;
    this_thread_watch.job_failed = nullptr;
  }
  if (failure) std::rethrow_exception(failure);
  note_wait(out_of_tasks - start, precise_seconds() - out_of_tasks);
}
#endif

// Calls run(task, worker) for each task, with worker in [0, threads).
template <class F> void parallel_for(int64_t tasks, [[maybe_unused]] int threads, F run) {
#ifdef _OPENMP
  if (threads > 1 && tasks > 1 && rough_seconds() >= alone_until) return share_tasks(tasks, threads, run);
#endif
  for (int64_t task = 0; task < tasks; ++task) {
    if (task > 0) poll_interrupt();
    run(task, 0);
  }
}

// Calls run(begin, end, worker) on pieces of [0, count) of at most `grain` items.
template <class F> void parallel_ranges(int64_t count, int64_t grain, int threads, F run) {
  parallel_for((count + grain - 1) / grain, threads, [&](int64_t task, int worker) {
    const int64_t begin = task * grain;
    run(begin, count - begin < grain ? count : begin + grain, worker);
  });
}

}  // namespace rotated_ops
