#define _XOPEN_SOURCE 700  // macOS hides ucontext without it
#include "fibers.h"

#include <ucontext.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <vector>

namespace emulator {
namespace {

constexpr int kMaxThreads = 1024, kStackBytes = 64 << 10;

struct Fiber {
  ucontext_t context;
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  bool finished;
};

// Threads write one half of `values` while stragglers still read the other.
template <int kSize> struct Barrier {
  uint64_t values[2][kSize];
  int arrived;
  unsigned round;
};

std::vector<Fiber> fibers(kMaxThreads);
ucontext_t scheduler;
Barrier<kMaxThreads> block_barrier;
Barrier<32> warp_barriers[kMaxThreads / 32];
const std::function<void()>* current_kernel;
bool progressed;

void run_thread() {
  (*current_kernel)();
  fibers[threadIdx.x].finished = progressed = true;
}

template <int kSize> const uint64_t* meet(Barrier<kSize>& barrier, int size, uint64_t value) {
  const unsigned round = barrier.round;
  barrier.values[round % 2][threadIdx.x % kSize] = value;
  progressed = true;
  if (++barrier.arrived == size) barrier.arrived = 0, ++barrier.round;
  // The last to arrive yields too, which lets other warps run in between.
  do {
    swapcontext(&fibers[threadIdx.x].context, &scheduler);
  } while (barrier.round == round);
  return barrier.values[round % 2];
}

void run_block(int threads) {
  block_barrier.arrived = 0;
  for (auto& barrier : warp_barriers) barrier.arrived = 0;
  for (int i = 0; i < threads; ++i) {
    Fiber& fiber = fibers[i];
    getcontext(&fiber.context);
    fiber.context.uc_stack.ss_sp = fiber.stack.get();
    fiber.context.uc_stack.ss_size = kStackBytes;
    fiber.context.uc_link = &scheduler;
    fiber.finished = false;
    makecontext(&fiber.context, run_thread, 0);
  }
  for (int running = threads; running > 0;) {
    progressed = false;
    for (int i = threads - 1; i >= 0; --i) {
      if (fibers[i].finished) continue;
      threadIdx.x = i;
      swapcontext(&scheduler, &fibers[i].context);
      running -= fibers[i].finished;
    }
    if (!progressed) throw std::runtime_error("emulated kernel: threads wait at a barrier that others never reach");
  }
}

}  // namespace

void run_grid(int64_t blocks, int threads, const std::function<void()>& kernel) {
  if (threads < 1 || threads > kMaxThreads) throw std::invalid_argument("emulated kernel: bad block size");
  static std::mutex one_at_a_time;
  const std::lock_guard<std::mutex> lock(one_at_a_time);
  current_kernel = &kernel;
  blockDim.x = threads;
  // Last to first, like the threads, so that a kernel which relies on their order fails.
  for (int64_t block = blocks - 1; block >= 0; --block) {
    blockIdx.x = unsigned(block);
    run_block(threads);
  }
}

bool meet_block(bool flag) {
  const uint64_t* flags = meet(block_barrier, blockDim.x, flag);
  return std::any_of(flags, flags + blockDim.x, [](uint64_t value) { return value != 0; });
}

const uint64_t* meet_warp(uint64_t value) { return meet(warp_barriers[threadIdx.x / 32], 32, value); }

}  // namespace emulator
