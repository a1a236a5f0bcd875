#pragma once

#include "ops/elementwise/broadcasting.h"

namespace loadstone {

// Mod, as another device sees it.
class ModuloOperator : public BroadcastingOperator {
 public:
  // The result then has the sign of the dividend, and otherwise that of the divisor.
  bool truncates() const { return truncates_; }

 protected:
  explicit ModuloOperator(const Node& node)
      : BroadcastingOperator(node), truncates_(node.attributes.bounded("fmod", 0, 0, 1) != 0) {}

 private:
  bool truncates_;
};

}  // namespace loadstone
