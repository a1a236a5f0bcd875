#include <array>
#include <cmath>

#include "base/convert.h"
#include "ops/families.h"
#include "ops/shapes.h"

namespace loadstone {
namespace {

struct Box {
  std::array<float, 2> low, high;

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

// The chosen boxes, a few at a time and side by side, so that testing a candidate is vectorized. The rest of a block
// is empty boxes, which hide nothing.
struct Block {
  static constexpr size_t kBoxes = 16;
  std::array<std::array<float, kBoxes>, 2> low{}, high{};
  std::array<float, kBoxes> area{};

  void set(size_t i, const Box& box) {
    for (size_t axis = 0; axis < 2; ++axis) {
      low[axis][i] = box.low[axis];
      high[axis][i] = box.high[axis];
    }
    area[i] = box.area();
  }

  bool hides(const Box& box, float most_overlap) const {
    int count = 0;
    for (size_t i = 0; i < kBoxes; ++i) {
      const auto side = [&](size_t axis) {
        const float end = high[axis][i] < box.high[axis] ? high[axis][i] : box.high[axis];
        const float start = box.low[axis] < low[axis][i] ? low[axis][i] : box.low[axis];
        return end - start;
      };
      const float shared = side(0) * side(1);
      count += int{side(0) > 0} & int{side(1) > 0} & int{shared / (box.area() + area[i] - shared) > most_overlap};
    }
    return count > 0;
  }
};

// The image is cut into strips along its first axis, and each box is kept in the one where it starts. A candidate then
// meets only the strips whose boxes reach it. Detectors move each class to a range of its own, so most do not.
class ChosenBoxes {
 public:
  // For up to `count` boxes that start around `least` to `most`.
  ChosenBoxes(int64_t count, float least, float most)
      : strips_(static_cast<size_t>(std::clamp<int64_t>(count / 128, 1, 128))),
        origin_(least),
        per_unit_(static_cast<double>(strips_.size()) / (double{most} - least)) {}

  bool hide(const Box& box, float most_overlap) const {
    return std::ranges::any_of(strips_, [&](const Strip& strip) {
      return strip.low < box.high[0] && box.low[0] < strip.high &&
             std::ranges::any_of(strip.blocks, [&](const Block& block) { return block.hides(box, most_overlap); });
    });
  }

  void add(const Box& box) {
    const auto place = convert_number<int64_t>((box.low[0] - origin_) * per_unit_);
    Strip& strip = strips_[std::clamp<int64_t>(place, 0, std::ssize(strips_) - 1)];
    strip.low = std::min(strip.low, box.low[0]);
    strip.high = std::max(strip.high, box.high[0]);
    if (strip.count % Block::kBoxes == 0) strip.blocks.emplace_back();
    strip.blocks.back().set(strip.count++ % Block::kBoxes, box);
  }

 private:
  struct Strip {
    float low = INFINITY;
    float high = -INFINITY;
    size_t count = 0;
    std::vector<Block> blocks;
  };

  std::vector<Strip> strips_;
  double origin_;
  double per_unit_;
};

class NonMaxSuppression final : public DynamicOperator {
 public:
  explicit NonMaxSuppression(const Node& node) : centred_(node.attributes.bounded("center_point_box", 0, 0, 1) != 0) {}

  void run(DynamicContext& context) const override {
    const Tensor& boxes = context.input(0).tensor();
    const Tensor& scores = context.input(1).tensor();
    require_rank(scores, "the scores", 3);
    const Shape& shape = scores.shape();
    require_shape(boxes, "the boxes", {shape[0], shape[2], 4});
    const auto number = [&](int input, std::string_view role, double fallback) {
      if (context.input(input).is_none()) return fallback;
      require_one_element(context.input(input).tensor(), role);
      return *context.input(input).tensor().cast(ElementType::Float64).data<double>();
    };
    const Limits limits = {convert_number<int64_t>(number(2, "max_output_boxes_per_class", 0)),
                           static_cast<float>(number(3, "iou_threshold", 0)), number(4, "score_threshold", NAN)};
    if (!(limits.overlap >= 0 && limits.overlap <= 1))
      fail_argument("iou_threshold is {}, but must be from 0 to 1.", limits.overlap);

    std::vector<int64_t> triples;
    for (int64_t row = 0; row < shape[0] * shape[1] && shape[2] > 0; ++row) {
      context.threads().throw_if_cancelled();
      const int64_t item = row / shape[1];
      for (const int64_t box : select(context.threads(), boxes.elements<float>().data() + item * shape[2] * 4,
                                      scores.elements<float>().data() + row * shape[2], shape[2], limits)) {
        triples.insert(triples.end(), {item, row % shape[1], box});
      }
    }
    context.set_output(0, Tensor::of({std::ssize(triples) / 3, 3}, triples));
  }

 private:
  struct Limits {
    int64_t count;
    float overlap;
    double score;  // NaN for none.
  };

  Box box_of(const float* numbers) const {
    Box box;
    for (size_t i = 0; i < 2; ++i) {
      box.low[i] = centred_ ? numbers[i] - numbers[2 + i] / 2 : std::min(numbers[i], numbers[2 + i]);
      box.high[i] = centred_ ? numbers[i] + numbers[2 + i] / 2 : std::max(numbers[i], numbers[2 + i]);
    }
    return box;
  }

  // A heap, since most candidates are never looked at.
  std::vector<int64_t> select(const Threads& threads, const float* boxes, const float* scores, int64_t count,
                              const Limits& limits) const {
    std::vector<int64_t> heap;
    for (int64_t i = 0; i < count; ++i) {
      if (!std::isnan(scores[i]) && !(scores[i] <= limits.score)) heap.push_back(i);
    }
    const auto is_worse = [&](int64_t a, int64_t b) { return scores[a] != scores[b] ? scores[a] < scores[b] : a > b; };
    std::make_heap(heap.begin(), heap.end(), is_worse);
    std::vector<int64_t> chosen;
    float least = INFINITY;
    float most = -INFINITY;
    for (const int64_t candidate : heap) {
      least = std::min(least, boxes[4 * candidate]);
      most = std::max(most, boxes[4 * candidate]);
    }
    ChosenBoxes earlier(std::min<int64_t>(std::ssize(heap), limits.count), least, most);
    for (; !heap.empty() && std::ssize(chosen) < limits.count; heap.pop_back()) {
      threads.throw_if_cancelled();
      std::pop_heap(heap.begin(), heap.end(), is_worse);
      const Box candidate = box_of(boxes + 4 * heap.back());
      if (earlier.hide(candidate, limits.overlap)) continue;
      earlier.add(candidate);
      chosen.push_back(heap.back());
    }
    return chosen;
  }

  bool centred_;
};

}  // namespace

void register_suppression(Registry& registry) {
  registry.add<NonMaxSuppression>("NonMaxSuppression").since(10).inputs(2, 5).attributes({"center_point_box"});
}

}  // namespace loadstone
