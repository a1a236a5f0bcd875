#include "ops/ml/forest.h"

#include <algorithm>
#include <cmath>

namespace loadstone {
namespace {

bool passes(const Forest& forest, const Forest::Branch& branch, double x) {
  if (branch.nan_is_true && std::isnan(x)) return true;
  if (branch.test == Forest::Test::AtMost) [[likely]]
    return x <= branch.threshold;
  switch (branch.test) {
    case Forest::Test::Below: return x < branch.threshold;
    case Forest::Test::AtLeast: return x >= branch.threshold;
    case Forest::Test::Above: return x > branch.threshold;
    case Forest::Test::Equal: return x == branch.threshold;
    case Forest::Test::Unequal: return x != branch.threshold;
    default: return !std::isnan(x) && std::ranges::binary_search(forest.sets[static_cast<size_t>(branch.threshold)], x);
  }
}

}  // namespace

template <class T>
int32_t Forest::leaf_of(int32_t root, const T* row) const {
  int32_t link = root;
  while (link >= 0) {
    const Branch& branch = branches[link];
    link = passes(*this, branch, row[branch.feature]) ? branch.if_true : branch.if_false;
  }
  return ~link;
}

template int32_t Forest::leaf_of(int32_t, const float*) const;
template int32_t Forest::leaf_of(int32_t, const double*) const;

}  // namespace loadstone
