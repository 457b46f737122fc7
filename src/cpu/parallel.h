// Spreads independent tasks over threads.
#pragma once

#include <cstdint>
#include <exception>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace rotated_ops {

// Waking threads costs microseconds, so a job of less than about 30 stays on the caller's.
inline int threads_for(int threads, double estimated_nanoseconds) { return estimated_nanoseconds < 30e3 ? 1 : threads; }

// Calls run(task, worker) for each task, with worker in [0, threads).
template <class F> void parallel_for(int64_t tasks, [[maybe_unused]] int threads, F run) {
#ifdef _OPENMP
  if (threads > 1 && tasks > 1) {
    std::exception_ptr failure;
    // Runs of tasks, so that two threads seldom fault in the same page of an output.
    const int64_t run_length = 1 + tasks / (8 * threads);
#pragma omp parallel for schedule(dynamic, run_length) num_threads(threads)
    for (int64_t task = 0; task < tasks; ++task) {
      try {
        run(task, omp_get_thread_num());
      } catch (...) {  // one that left its thread would end the process
#pragma omp critical
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
    return;
  }
#endif
  for (int64_t task = 0; task < tasks; ++task) run(task, 0);
}

// Calls run(begin, end, worker) on pieces of [0, count) of at most `grain` items.
template <class F> void parallel_ranges(int64_t count, int64_t grain, int threads, F run) {
  parallel_for((count + grain - 1) / grain, threads, [&](int64_t task, int worker) {
    const int64_t begin = task * grain;
    run(begin, count - begin < grain ? count : begin + grain, worker);
  });
}

}  // namespace rotated_ops
