#include "cpu/box_tree.h"

#include "kernels.h"

namespace rotated_ops {

int64_t tree_workspace_bytes(Queue, Shape shape, Dtype dtype, int64_t count) {
  Workspace workspace;
  with_shape(shape, dtype, [&](auto kind, auto real) { BoxTree<decltype(real), decltype(kind)>(count, workspace); });
  return workspace.bytes();
}

}  // namespace rotated_ops
