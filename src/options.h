// The choices that Python passes as integers. rotated_ops/_native lists them in the same order.
#pragma once

namespace rotated_ops {

enum class Dtype { float32, float64, float16, bfloat16, uint8 };
enum class Shape { box, quad };
enum class Mode { iou, iof, ios };
enum class Loss { giou, diou, probiou, kld, gwd };
enum class PoolMethod { cover, paper };

}  // namespace rotated_ops
