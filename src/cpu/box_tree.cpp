#include "cpu/box_tree.h"

#include "kernels.h"

namespace rotated_ops {

int64_t tree_workspace_bytes(Queue, Dtype dtype, int64_t count) {
  Workspace workspace;
  with_real_type(dtype, [&](auto real) { BoxTree<decltype(real)>(count, workspace); });
  return workspace.bytes();
}

}  // namespace rotated_ops
