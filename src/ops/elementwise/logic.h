#pragma once

#include "graph/graph.h"

namespace loadstone {

// The numbers that IsNaN or IsInf finds.
struct SpecialValues {
  explicit SpecialValues(const Node& node)
      : nan(node.is("IsNaN")),
        negative_infinity(!nan && node.attributes.flag("detect_negative", true)),
        positive_infinity(!nan && node.attributes.flag("detect_positive", true)) {}

  bool nan;
  bool negative_infinity;
  bool positive_infinity;
};

}  // namespace loadstone
