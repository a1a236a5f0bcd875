// The attributes of the operators that work by index or along an axis, parsed and checked, for every provider.
#pragma once

#include "ops/operator.h"
#include "ops/tensor/lines.h"

namespace loadstone {

// Gather, GatherElements and GatherND.
struct GatherAttributes {
  explicit GatherAttributes(const Node& node)
      : axis(node.attributes.integer("axis", 0)), batch_axes(node.attributes.bounded("batch_dims", 0, 0)) {}

  int64_t axis;
  int64_t batch_axes;
};

struct ScatterAttributes {
  enum class Merge { None, Add, Mul, Max, Min, Mean };

  explicit ScatterAttributes(const Node& node)
      : by_tuples(node.is("ScatterND")),
        axis(node.attributes.integer("axis", 0)),
        merge(node.attributes.choice<Merge>("reduction", {"none", "add", "mul", "max", "min", "mean"})) {}

  bool by_tuples;
  int64_t axis;
  Merge merge;
};

struct CumulativeAttributes {
  explicit CumulativeAttributes(const Node& node)
      : axis(node.attributes.integer("axis", 0)),
        is_exclusive(node.attributes.bounded("exclusive", 0, 0, 1) != 0),
        is_reverse(node.attributes.bounded("reverse", 0, 0, 1) != 0) {}

  Lines lines_of(const Operands& operands) const {
    return {operands.input(0).shape(), operands.has_input(1) ? operands.integer(1, "the axis") : axis};
  }

  int64_t axis;
  bool is_exclusive;
  bool is_reverse;
};

// ArgMax and ArgMin.
struct ArgExtremeAttributes {
  explicit ArgExtremeAttributes(const Node& node)
      : finds_largest(node.is("ArgMax")),
        axis(node.attributes.integer("axis", 0)),
        keeps_axis(node.attributes.bounded("keepdims", 1, 0, 1) == 1),
        last_wins(node.attributes.flag("select_last_index", false)) {}

  bool finds_largest;
  int64_t axis;
  bool keeps_axis;
  bool last_wins;
};

struct TopKAttributes {
  explicit TopKAttributes(const Node& node)
      : axis(node.attributes.integer("axis", -1)), finds_largest(node.attributes.bounded("largest", 1, 0, 1) == 1) {}

  int64_t axis;
  bool finds_largest;
};

}  // namespace loadstone
