#include "base/convert.h"
#include "ops/elementwise/number_text.h"
#include "ops/families.h"
#include "ops/typed_loops.h"

namespace loadstone {
namespace {

// Cast, and CastLike, which takes the type from its second input.
class Cast final : public Operator {
 public:
  explicit Cast(const Node& node)
      : type_(node.is("Cast") ? node.attributes.element_type("to") : ElementType::Undefined),
        rounding_{node.attributes.flag("saturate", true),
                  node.attributes.choice<NarrowRounding::PowerOfTwo>("round_mode", {"up", "down", "nearest"})} {}

  // Before opset 6, the type was named as in the standard's enumeration.
  static void upgrade(Graph& /*graph*/, Node& node) {
    if (node.opset >= 6) return;
    node.attributes.get<std::string>("to");
    node.attributes.set(
        "to", 1 + node.attributes.choice<int64_t>("to", {"FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64",
                                                         "STRING", "BOOL", "FLOAT16", "DOUBLE", "UINT32", "UINT64"}));
  }

  void prepare(Planning& plan) const override {
    const Tensor& input = plan.input(0);
    const ElementType type = plan.has_input(1) ? plan.input(1).type() : type_;
    if (kComplex.has(input.type()) || kComplex.has(type)) fail_argument("{} cannot be cast to {}.", input, type);
    plan.set_output(0, type, input.shape());
    if (type == input.type()) plan.request({AliasRequest::Kind::View, 0, 0});
  }

  void run(Context& context) const override {
    const Tensor& input = context.input(0);
    Tensor& output = context.output(0);
    if (kStrings.has(input.type()) || kStrings.has(output.type())) return cast_elements(input, output, rounding_);
    convert_quickly(context.threads(), input, output, rounding_);
  }

 private:
  ElementType type_;
  NarrowRounding rounding_;
};

class BitCast final : public Operator {
 public:
  explicit BitCast(const Node& node) : type_(node.attributes.element_type("to")) {}

  void prepare(Planning& plan) const override {
    const Tensor& input = plan.input(0);
    if (bits_of(input.type()) != bits_of(type_) || kStrings.has(type_) || kStrings.has(input.type())) {
      fail_argument("the bits of {} cannot be read as {}.", input, type_);
    }
    plan.set_output(0, type_, input.shape());
  }

  void run(Context& context) const override {
    // A bool must be 0 or 1, whatever the bits were.
    const ElementType bits = type_ == ElementType::Bool ? ElementType::Uint8 : type_;
    convert(Tensor::borrow(bits, context.input(0).shape(), context.input(0).data()), context.output(0));
  }

 private:
  ElementType type_;
};

// Makes float32 of the 16-bit floats, and leaves other types as they are.
class Widen final : public Operator {
 public:
  void prepare(Planning& plan) const override {
    const Tensor& input = plan.input(0);
    plan.set_output(0, kHalves.has(input.type()) ? ElementType::Float32 : input.type(), input.shape());
    if (!kHalves.has(input.type())) plan.request({AliasRequest::Kind::View, 0, 0});
  }

  void run(Context& context) const override { convert_quickly(context.threads(), context.input(0), context.output(0)); }
};

}  // namespace

void register_cast(Registry& registry) {
  registry.add<Cast>("Cast").elementwise().upgrade(Cast::upgrade).attributes({"round_mode", "saturate", "to"});
  registry.add<BitCast>("BitCast").since(26).elementwise().attributes({"to"});
  registry.add<Cast>("CastLike").since(15).inputs(2).attributes({"round_mode", "saturate"});
  registry.add<Widen>("loadstone.Widen").elementwise();
}

}  // namespace loadstone
