#include "ops/ml/forest.h"

#include <cmath>

#include "ops/numbers.h"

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

void Forest::score(const Tensor& features, int64_t first, int64_t count, Aggregate aggregate, int64_t targets,
                   double* scores) const {
  const bool adds = aggregate == Aggregate::Sum || aggregate == Aggregate::Average;
  std::fill_n(scores, count * targets, adds ? 0 : NAN);
  const int64_t width = features.shape()[1];
  dispatch_float(features.type(), [&]<class T>() {
    for (const int32_t root : roots) {
      for (int64_t row = 0; row < count; ++row) {
        const T* x = features.data<T>() + (first + row) * width;
        int32_t link = root;
        while (link >= 0) {
          const Branch& branch = branches[link];
          link = passes(*this, branch, x[branch.feature]) ? branch.if_true : branch.if_false;
        }
        for (size_t i = leaf_starts[~link]; i < leaf_starts[~link + 1]; ++i) {
          double& score = scores[row * targets + votes[i].target];
          score = adds                          ? score + votes[i].weight
                  : aggregate == Aggregate::Min ? std::fmin(score, votes[i].weight)
                                                : std::fmax(score, votes[i].weight);
        }
      }
    }
  });
  for (double& score : std::span(scores, static_cast<size_t>(count * targets))) {
    if (aggregate == Aggregate::Average && !roots.empty()) score /= static_cast<double>(roots.size());
    if (!adds && std::isnan(score)) score = 0;
  }
}

}  // namespace loadstone
