// Greedy NMS. Scores are float32, float64 or int64, and `labels` may be None. There is a box, and room to keep one.
#pragma once

#include "kernels.h"
#include "ops/nms/rule.h"
#include "search/keys.h"

namespace rotated_ops {

// Of boxes or quadrilaterals. Fills the start of `keep`, and returns how far, for which it waits for a GPU.
// `leaders` may be None. It gets for each box the index of the best kept one that suppresses it, or its own.
int64_t nms(Queue queue, const View& shapes, const View& scores, const View& labels, SuppressionRule rule,
            const View& keep, const View& leaders);
RO_EXPOSE(nms)

// Which boxes of an image take part: the best `most` of those that score at least `min_score`, which may be NaN for
// no bound. A score of minus infinity never does.
struct Screening {
  double min_score;
  int64_t most;
  RO_FIELDS(min_score, most)
};

// Of boxes (images, count, 5). Fills `keep` (images, limit), padded with -1, and `kept` (images).
void nms_padded(Queue queue, const View& boxes, const View& scores, const View& labels, SuppressionRule rule,
                Screening screening, const View& keep, const View& kept);
RO_EXPOSE(nms_padded)

// Keys that put the boxes that take part first, best first.
class Ranking {
 public:
  explicit Ranking(const View& scores) : scores_(scores.data), dtype_(scores.dtype) {
    if (!scores.is_contiguous()) throw std::logic_error("rotated-ops: a kernel got scores that are not contiguous");
  }

  Ranking(const View& scores, double min_score) : Ranking(scores) {
    const bool bounded = min_score == min_score;
    if (dtype_ == Dtype::int64) {
      const int64_t least = int64_t(clamp(std::ceil(min_score), -0x1p63, 0x1p63 - 1024));
      if (bounded) last_key_ = score_key(&least, dtype_, 0);
      return;
    }
    with_real_type(dtype_, [&](auto real) {
      using T = decltype(real);
      padding_key_ = score_key(-kInfinity<T>);
      last_key_ = bounded ? lo(score_key(T(min_score)), padding_key_ - 1) : padding_key_;
    });
  }

  // NaN, which ranks last, and padding change places.
  RO_INLINE uint64_t key(int64_t index) const {
    const uint64_t key = score_key(scores_, dtype_, index);
    return padding_key_ && key >= padding_key_ ? padding_key_ + (key == padding_key_) : key;
  }
  RO_INLINE bool takes_part(uint64_t key) const { return key <= last_key_; }

 private:
  const void* scores_;
  Dtype dtype_;
  uint64_t padding_key_ = 0, last_key_ = ~uint64_t(0);
};

}  // namespace rotated_ops
