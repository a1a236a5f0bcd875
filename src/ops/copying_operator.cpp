#include "ops/copying_operator.h"

#include "base/copy.h"
#include "ops/character_charge.h"
#include "ops/strided_loop.h"

namespace loadstone {
namespace {

void charge_for_copy(const Threads& threads, const RegionCopy& copy, const Tensor& source, CharacterCharge& charge) {
  if (!CharacterCharge::applies_to(source) || copy.shape.element_count() == 0) return;
  const StridedLoop loop(copy.shape, {copy.from.strides});
  loop.for_each_run(threads.alone(), 1, [&](const StridedLoop::Offsets& at, int64_t count) {
    for (int64_t i = 0; i < count; ++i) charge.add_part(source, copy.from.offset + at[0] + i * loop.step(0), 1);
  });
}

}  // namespace

void CopyingOperator::run(Context& context) const {
  CharacterCharge charge;
  for_each_copy(context, [&](const RegionCopy& copy) {
    Tensor& target = context.output(copy.output);
    // Zeros are only ever the background of a whole output.
    if (copy.source == RegionCopy::kZeros) return fill_with_zeros(target);
    const Tensor& source = copy.source == RegionCopy::kSameOutput ? target : context.input(copy.source);
    charge_for_copy(context.threads(), copy, source, charge);
    const auto copy_from = [&](const Tensor& elements) {
      copy_region(context.threads(), copy.shape, elements, copy.from, target, copy.to);
    };
    source.type() == target.type() ? copy_from(source) : copy_from(source.cast(target.type()));
  });
}

}  // namespace loadstone
