#include "ops/nms/cuda_matrix.cuh"
#include "ops/nms/cuda_search.cuh"

namespace rotated_ops {
namespace {

// `kept` may be null. Returns where the counts will be.
template <class Kind, class T> int64_t* suppress(Queue queue, const T* shapes, const View& scores, const View& labels,
                                                 const Ranking& ranking, int64_t most, SuppressionRule suppression,
                                                 const View& keep, int64_t* kept, int64_t* leaders) {
  const int64_t images = scores.count(1), count = scores.size(-1), span = ceil_div(most, 32) * 32;
  if (images * hi(count, span) > INT32_MAX)
    throw std::length_error("rotated-ops: a batch must have fewer than 2^31 boxes");
  const auto batch = with_workspace([&](Workspace& workspace) {
    return Batch<T>{shapes,
                    labels.dense<int64_t>(),
                    ranking,
                    int32_t(images),
                    int32_t(count),
                    int32_t(most),
                    int32_t(span),
                    keep.size(-1),
                    keep.dense<int64_t>(),
                    kept ? kept : workspace.take<int64_t>(1),
                    workspace.take<int32_t>(images * span)};
  });
  if (!leaders && fits_matrix(images, span)) {
    suppress_by_matrix<Kind>(queue, batch, Rule<T>(suppression));
  } else {
    suppress_by_search<Kind>(queue, batch, Rule<T>(suppression), leaders);
  }
  return batch.kept;
}

}  // namespace

int64_t nms(Queue queue, const View& shapes, const View& scores, const View& labels, SuppressionRule rule,
            const View& keep, const View& leaders) {
  return with_real_type(shapes.dtype, [&](auto real) {
    const auto run = [&](auto kind) {
      return suppress<decltype(kind)>(queue, shapes.dense<decltype(real)>(), scores, labels, Ranking(scores),
                                      scores.count(), rule, keep, nullptr, leaders.dense<int64_t>());
    };
    return read_back(queue, shapes.size(-1) == Boxes::kFields ? run(Boxes()) : run(Quads()));
  });
}

void nms_padded(Queue queue, const View& boxes, const View& scores, const View& labels, SuppressionRule rule,
                Screening screening, const View& keep, const View& kept) {
  with_real_type(boxes.dtype, [&](auto real) {
    suppress<Boxes>(queue, boxes.dense<decltype(real)>(), scores, labels, Ranking(scores, screening.min_score),
                    screening.most, rule, keep, kept.dense<int64_t>(), nullptr);
  });
}

}  // namespace rotated_ops
