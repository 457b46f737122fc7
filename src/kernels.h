// What crosses between Python and a kernel. Each src/ops/NAME/op.h declares its kernels, and every backend
// implements them: each CPU instruction set, CUDA, and CUDA emulated on the host.
#pragma once

#include "runtime/view.h"
#include "runtime/workspace.h"

namespace rotated_ops {

// Where a call runs. The CPU reads `threads`; CUDA reads `device` and `stream`.
struct Queue {
  int threads;
  int device;
  uintptr_t stream;
};

// Uninitialised memory on the call's device, which lasts as long as the work that the call starts.
// Only the calling thread may ask for it.
void* allocate(int64_t bytes);

// Calls make(workspace) once to measure its arrays, and again to lay them out in one allocation.
template <class F> auto with_workspace(F make) {
  Workspace measure;
  make(measure);
  Workspace workspace(allocate(measure.bytes()));
  return make(workspace);
}

// Makes a kernel callable from Python. Only bindings.cpp gives this a meaning.
#ifndef RO_EXPOSE
#define RO_EXPOSE(kernel)
#endif

// For a sequential kernel, which a GPU could not run as fast as the CPU does.
#ifdef RO_CPU_BACKEND
#define RO_EXPOSE_ON_CPU(kernel) RO_EXPOSE(kernel)
#else
#define RO_EXPOSE_ON_CPU(kernel)
#endif

}  // namespace rotated_ops
