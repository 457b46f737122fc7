// Arithmetic on single boxes that takes torch dozens of calls. rotated_ops/boxes has the same in plain
// torch, which serves gradients, exporters and other devices.
#pragma once

#include "kernels.h"

namespace rotated_ops {

struct Region {
  double left, top, right, bottom;
  RO_FIELDS(left, top, right, bottom)
};

// Angles times `sign` go into `quarters` quarter turns from `start`. With 2, w becomes the long side.
struct Form {
  double start;
  int quarters, sign;
  RO_FIELDS(start, quarters, sign)
};

void to_xyxy(Queue queue, const View& boxes, const View& out);
RO_EXPOSE_ON_CPU(to_xyxy)
void inside_image(Queue queue, const View& boxes, const View& out, Region region);
RO_EXPOSE_ON_CPU(inside_image)
void clip(Queue queue, const View& boxes, const View& out, double height, double width);
RO_EXPOSE_ON_CPU(clip)
void canonicalize(Queue queue, const View& boxes, const View& out, Form form);
RO_EXPOSE_ON_CPU(canonicalize)

}  // namespace rotated_ops
