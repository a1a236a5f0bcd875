#include "base/convert.h"
#include "ops/families.h"

namespace loadstone {
namespace {

// Cast, and CastLike, which takes the type from its second input.
class Cast final : public Operator {
 public:
  explicit Cast(const Node& node)
      : type_(node.is("Cast") ? node.attributes.element_type("to") : ElementType::Undefined),
        rounding_{node.attributes.flag("saturate", true),
                  node.attributes.choice<NarrowRounding::PowerOfTwo>("round_mode", {"up", "down", "nearest"})} {}

  void prepare(Planning& plan) const override {
    const Tensor& input = plan.input(0);
    const ElementType type = plan.has_input(1) ? plan.input(1).type() : type_;
    if (kComplex.has(input.type()) || kComplex.has(type)) fail_argument("{} cannot be cast to {}.", input, type);
    plan.set_output(0, type, input.shape());
    if (type == input.type()) plan.request({AliasRequest::Kind::View, 0, 0});
  }

  void run(Context& context) const override { convert(context.input(0), context.output(0), rounding_); }

 private:
  ElementType type_;
  NarrowRounding rounding_;
};

}  // namespace

void register_cast(Registry& registry) {
  registry.add<Cast>("Cast").since(6).elementwise();
  registry.add<Cast>("CastLike").since(15).inputs(2);
}

}  // namespace loadstone
