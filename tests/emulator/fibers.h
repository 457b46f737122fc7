// Runs a CUDA grid on one host thread: blocks in turn, and a block's threads as fibers.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>

struct Dimension {
  unsigned x;
};
inline Dimension threadIdx, blockIdx, blockDim;

namespace emulator {

// Throws if threads wait at a barrier that the others never reach.
void run_grid(int64_t blocks, int threads, const std::function<void()>& kernel);

// Waits for all threads of the block, and returns whether any passed true.
bool meet_block(bool flag);

// Waits for all lanes of the warp, and returns the 32 values that they passed.
const uint64_t* meet_warp(uint64_t value);

}  // namespace emulator
