// Runs a CUDA grid on one host thread, with each of its threads as a fiber. __init__.py drives it.
#pragma once

#include <cstddef>
#include <cstdint>

struct Dimension {
  unsigned x;
};
extern Dimension threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

// Calls kernel(arguments) in each thread. Throws at the first fault that it sees.
void run_grid(int64_t blocks, int threads, void (*kernel)(void*), void* arguments);

// For the work that CUDA's own libraries do: clearing and sorting.
void count_launch();

// Waits for all threads of the block, and returns how many passed true.
int meet_block(bool flag);

// Waits for all lanes of the warp, and returns the 32 values that they passed. As on a GPU, only
// __syncwarp orders their accesses to memory.
const uint64_t* meet_warp(uint64_t value, bool orders_memory = false);

// Whether the test has asked for the fault of this name. Every name that is asked about is noted.
bool is_planted(const char* name);

// The two halves of an atomic operation. Other threads run before the first, and between the two only
// if it is `broken`.
void begin_update(const void* word, void* value, size_t bytes, bool broken);
void end_update(void* word, const void* value, size_t bytes, bool broken);

}  // namespace emulator
