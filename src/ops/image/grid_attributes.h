#pragma once

#include "graph/graph.h"

namespace loadstone {

struct GridSampleAttributes {
  enum class Mode { Linear, Nearest, Cubic };
  enum class Padding { Zeros, Border, Reflection };

  explicit GridSampleAttributes(const Node& node)
      : mode(node.opset < 20 ? node.attributes.choice<Mode>("mode", {"bilinear", "nearest", "bicubic"})
                             : node.attributes.choice<Mode>("mode", {"linear", "nearest", "cubic"})),
        padding(node.attributes.choice<Padding>("padding_mode", {"zeros", "border", "reflection"})),
        align_corners(node.attributes.flag("align_corners", false)) {}

  Mode mode;
  Padding padding;
  bool align_corners;
};

}  // namespace loadstone
