#include "search/matching.h"

#include "dtypes.h"

namespace rotated_ops {

int64_t match_workspace_bytes(Dtype dtype, int64_t anchor_count, int64_t gt_count) {
  Workspace workspace;
  with_real_type(dtype, [&](auto real) {
    Matching<decltype(real)>(nullptr, anchor_count, nullptr, gt_count, {}, workspace, nullptr, nullptr);
  });
  return workspace.bytes();
}

}  // namespace rotated_ops
