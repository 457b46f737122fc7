// All use of the CUDA runtime. The tests swap this folder for one that runs kernels on the host.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "kernels.h"

namespace rotated_ops {

inline void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("rotated-ops: CUDA error: ") + cudaGetErrorString(status));
}

// Selects the queue's device, which Python has made torch's current one, and returns its stream.
inline cudaStream_t enter(Queue queue) {
  check(cudaSetDevice(queue.device));
  return reinterpret_cast<cudaStream_t>(queue.stream);
}

template <class... Params, class... Args>
void launch(Queue queue, void (*kernel)(Params...), int64_t blocks, int threads, Args... args) {
  if (blocks == 0) return;
  if (blocks > INT32_MAX) throw std::length_error("rotated-ops: the input needs more than 2^31 CUDA blocks");
  const cudaStream_t stream = enter(queue);
  kernel<<<unsigned(blocks), threads, 0, stream>>>(args...);
  check(cudaGetLastError());
}

inline void fill_zero(Queue queue, void* buffer, int64_t bytes) {
  if (bytes) check(cudaMemsetAsync(buffer, 0, bytes, enter(queue)));
}

// Waits for the stream, and returns a number that a kernel has written.
inline int64_t read_back(Queue queue, const int64_t* number) {
  int64_t copy = 0;
  const cudaStream_t stream = enter(queue);
  check(cudaMemcpyAsync(&copy, number, sizeof(copy), cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  return copy;
}

}  // namespace rotated_ops
