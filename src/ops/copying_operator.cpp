#include "ops/copying_operator.h"

#include "base/copy.h"

namespace loadstone {

void CopyingOperator::run(Context& context) const {
  for_each_copy(context, [&](const RegionCopy& copy) {
    Tensor& target = context.output(copy.output);
    // Zeros are only ever the background of a whole output.
    if (copy.source == RegionCopy::kZeros) return fill_with_zeros(target);
    const Tensor& source = copy.source == RegionCopy::kSameOutput ? target : context.input(copy.source);
    const auto copy_from = [&](const Tensor& elements) {
      copy_region(context.threads(), copy.shape, elements, copy.from, target, copy.to);
    };
    source.type() == target.type() ? copy_from(source) : copy_from(source.cast(target.type()));
  });
}

}  // namespace loadstone
