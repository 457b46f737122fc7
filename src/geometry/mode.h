// What an intersection is divided by: the union, the first shape's area, or the smaller area.
#pragma once

#include "runtime/options.h"

namespace rotated_ops {

RO_ENUM(Mode, iou, iof, ios)

}  // namespace rotated_ops
