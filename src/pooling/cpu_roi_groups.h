// The RoIs of each image that one map pools.
#pragma once

#include <numeric>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "pooling/roi.h"

namespace rotated_ops {

class RoiGroups {
 public:
  // Throws std::out_of_range, an IndexError in Python, for a batch index that names no image.
  RoiGroups(RoiTable table, const PoolShape& shape) : starts_(shape.images + 2), rois_(shape.rois) {
    for (int64_t roi = 0; roi < shape.rois; ++roi) {
      const int64_t image = roi_image(table, roi, shape.images);
      if (image < 0) {
        std::ostringstream message;
        message << "rois: expected whole batch indices in [0, " << shape.images << "), got " << roi_field(table, roi, 0)
                << " in row " << roi;
        throw std::out_of_range(message.str());
      }
      starts_[image + 2] += is_on_level(table, roi);
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (int64_t roi = 0; roi < shape.rois; ++roi) {
      if (is_on_level(table, roi)) rois_[starts_[roi_image(table, roi, shape.images) + 1]++] = roi;
    }
  }

  // An image's rows of the table, in rising order.
  const int64_t* rois(int64_t image) const { return rois_.data() + starts_[image]; }
  int64_t count(int64_t image) const { return starts_[image + 1] - starts_[image]; }
  // Of all images, which follow each other from rois(0) on.
  int64_t total() const { return starts_.back(); }

 private:
  std::vector<int64_t> starts_, rois_;
};

}  // namespace rotated_ops
