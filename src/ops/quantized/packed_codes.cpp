// Pack and Unpack. A group of digits is one number, and the numbers of a line follow each other bit by bit.
#include <bit>

#include "base/arithmetic.h"
#include "base/copy.h"
#include "ops/families.h"
#include "ops/tensor/lines.h"

namespace loadstone {
namespace {

class DigitPacking : public Operator {
 protected:
  explicit DigitPacking(const Node& node) : axis_(node.attributes.integer("axis", -1)) {
    const Attributes& attributes = node.attributes;
    if (attributes.has("bits") == (attributes.has("radix") || attributes.has("group_size")))
      fail_graph("it needs either bits, or radix and group_size.");
    radix_ = attributes.has("bits") ? int64_t{1} << attributes.bounded("bits", std::nullopt, 1, 8)
                                    : attributes.bounded("radix", std::nullopt, 2, 256);
    group_size_ = attributes.has("bits") ? 1 : attributes.bounded("group_size", std::nullopt, 1, 62);
    int64_t combinations = 1;
    for (int64_t i = 0; i < group_size_; ++i) combinations = checked_multiply(combinations, radix_);
    group_bits_ = std::bit_width(static_cast<uint64_t>(combinations - 1));
  }

  int64_t words_for(int64_t digits, ElementType word) const {
    return ceil_div<int64_t>(checked_multiply(ceil_div(digits, group_size_), group_bits_), bits_of(word));
  }

  // The byte of a tensor of words that holds this bit of a line.
  static int64_t byte_of(const Tensor& words, const Lines& lines, int64_t line, int64_t bit) {
    const int64_t width = bits_of(words.type());
    return (lines.start(line) + bit / width * lines.step) * (width / 8) + bit % width / 8;
  }

  static constexpr TypeSet kWords{ElementType::Uint8, ElementType::Uint32};

  int64_t axis_;
  int64_t radix_;
  int64_t group_size_;
  int64_t group_bits_;
};

class Pack final : public DigitPacking {
 public:
  explicit Pack(const Node& node)
      : DigitPacking(node), word_(node.attributes.element_type("output_type", ElementType::Uint8)) {
    if (!kWords.has(word_)) fail_graph("output_type is {}, but must be {}.", word_, kWords);
  }

  void prepare(Planning& plan) const override {
    Shape shape = plan.input(0, {ElementType::Uint8}).shape();
    int64_t& size = shape[normalize_axis(axis_, shape.rank())];
    size = words_for(size, word_);
    plan.set_output(0, word_, shape);
  }

  void run(Context& context) const override {
    Tensor& words = context.output(0);
    const Lines from(context.input(0).shape(), axis_);
    const Lines to(words.shape(), axis_);
    fill_with_zeros(words);
    for (int64_t line = 0; line < from.count; ++line) {
      for (int64_t first = 0, bit = 0; first < from.length; first += group_size_) {
        int64_t number = 0;
        for (int64_t i = std::min(first + group_size_, from.length) - 1; i >= first; --i) {
          const int digit = context.input(0).data<uint8_t>()[from.start(line) + i * from.step];
          if (digit >= radix_) fail_argument("the input holds {}, but each code must be below {}.", digit, radix_);
          number = number * radix_ + digit;
        }
        for (int64_t i = 0; i < group_bits_; ++i, ++bit)
          words.data()[byte_of(words, to, line, bit)] |= static_cast<std::byte>((number >> i & 1) << bit % 8);
      }
    }
  }

 private:
  ElementType word_;
};

class Unpack final : public DigitPacking {
 public:
  explicit Unpack(const Node& node) : DigitPacking(node) {}

  void prepare(Planning& plan) const override {
    const Tensor& words = plan.input(0, kWords);
    const int64_t count = plan.integer(1, "the count");
    Shape shape = words.shape();
    if (count < 0 ||
        std::exchange(shape[normalize_axis(axis_, shape.rank())], count) != words_for(count, words.type())) {
      fail_argument("axis {} of {} does not hold exactly {} codes.", axis_, words, count);
    }
    plan.set_output(0, ElementType::Uint8, shape);
  }

  void run(Context& context) const override {
    const Tensor& words = context.input(0);
    const Lines from(words.shape(), axis_);
    const Lines to(context.output(0).shape(), axis_);
    for (int64_t line = 0; line < to.count; ++line) {
      for (int64_t first = 0, bit = 0; first < to.length; first += group_size_) {
        int64_t number = 0;
        for (int64_t i = 0; i < group_bits_; ++i, ++bit)
          number |= int64_t{words.data<uint8_t>()[byte_of(words, from, line, bit)] >> bit % 8 & 1} << i;
        for (int64_t i = first; i < std::min(first + group_size_, to.length); ++i, number /= radix_) {
          context.output(0).data<uint8_t>()[to.start(line) + i * to.step] = static_cast<uint8_t>(number % radix_);
        }
      }
    }
  }
};

}  // namespace

void register_packed_codes(Registry& registry) {
  registry.add<Pack>("Pack").since(29).attributes({"axis", "bits", "group_size", "output_type", "radix"});
  registry.add<Unpack>("Unpack").since(29).inputs(2).plans_with({1}).attributes(
      {"axis", "bits", "group_size", "radix"});
}

}  // namespace loadstone
