// The RoIs of each image that one map pools.
#pragma once

#include <algorithm>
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

  // Orders each image's RoIs along bands of the map, so that each finds the cells of the last few in the cache.
  void sort_by_place(RoiTable table, const PoolShape& shape) {
    constexpr int64_t kBandRows = 32, kCachedFeatures = 1 << 20;
    if (shape.height * shape.width * shape.channels <= kCachedFeatures) return;
    std::vector<std::pair<int64_t, int64_t>> keyed(total());
    for (int64_t i = 0; i < total(); ++i) {
      const auto cell = [&](int k, int64_t size) {
        return int64_t(clamp(roi_field(table, rois_[i], k) * table.spatial_scale, 0.0, double(size)));
      };
      keyed[i] = {cell(2, shape.height) / kBandRows * (shape.width + 1) + cell(1, shape.width), rois_[i]};
    }
    for (int64_t image = 0; image < shape.images; ++image)
      std::sort(keyed.begin() + starts_[image], keyed.begin() + starts_[image + 1]);
    for (int64_t i = 0; i < total(); ++i) rois_[i] = keyed[i].second;
  }

  // An image's rows of the table, in rising order unless they were sorted.
  const int64_t* rois(int64_t image) const { return rois_.data() + starts_[image]; }
  int64_t count(int64_t image) const { return starts_[image + 1] - starts_[image]; }
  // Of all images, which follow each other from rois(0) on.
  int64_t total() const { return starts_.back(); }

 private:
  std::vector<int64_t> starts_, rois_;
};

}  // namespace rotated_ops
