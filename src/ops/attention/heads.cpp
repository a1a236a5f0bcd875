#include "ops/attention/heads.h"

#include <cmath>

#include "kernels/attention.h"
#include "kernels/dispatch.h"
#include "kernels/plain.h"
#include "ops/nn/empty_operands.h"
#include "ops/nn/plain_product.h"
#include "ops/shapes.h"
#include "ops/strided_copy.h"

namespace loadstone {
namespace {

using Visibility = FunctionRef<KeyRange(int64_t, int64_t)>;

// Turns the products of one query with all keys into their weights, times a factor that it returns.
class SoftmaxRows {
 public:
  SoftmaxRows(const Threads& threads, const HeadAttention& attention, Visibility visible)
      : threads_(threads), attention_(attention), visible_(visible), shape_(attention.score_shape()) {
    for (size_t i = 0; i < bias_strides_.size(); ++i) {
      if (attention.biases[i] != nullptr) bias_strides_[i] = broadcast_strides(attention.biases[i]->shape(), 4);
    }
  }

  template <class T>
  T operator()(int64_t item, int64_t head, int64_t query, T* row, T scale) const {
    using Stage = HeadAttention::Stage;
    threads_.throw_if_cancelled();
    const int64_t count = shape_.back();
    const auto record = [&](Stage stage) {
      if (attention_.scores == nullptr || attention_.stage != stage) return;
      std::copy_n(row, count, attention_.scores->data<T>() + ((item * shape_[1] + head) * shape_[2] + query) * count);
    };
    for (int64_t i = 0; i < count; ++i) row[i] *= scale;
    record(Stage::Scaled);
    if (attention_.softcap > 0) {
      for (int64_t i = 0; i < count; ++i)
        row[i] = static_cast<T>(attention_.softcap * std::tanh(row[i] / attention_.softcap));
    }
    record(Stage::Capped);

    KeyRange range = visible_(item, query);
    range.end = std::clamp<int64_t>(range.end, 0, count);
    for (size_t i = 0; i < bias_strides_.size(); ++i) {
      if (attention_.biases[i] != nullptr) range.end = add_bias(i, {item, head, query}, row, range.end);
    }
    range.first = std::clamp<int64_t>(range.first, 0, range.end);
    const auto fill_hidden = [&](T value) {
      std::fill(row, row + range.first, value);
      std::fill(row + range.end, row + count, value);
    };
    if (attention_.scores != nullptr) fill_hidden(attention_.hidden_score);
    record(Stage::Biased);
    const T total = exponentiate(head, row + range.first, range.end - range.first);
    fill_hidden(0);
    if (attention_.scores == nullptr) return total;
    for (int64_t i = 0; i < count; ++i) row[i] /= total;
    record(Stage::Weights);
    return 1;
  }

  bool sees(int64_t item, int64_t head, int64_t query, int64_t key) const {
    if (const KeyRange range = visible_(item, query); key < range.first || key >= range.end) return false;
    for (size_t i = 0; i < bias_strides_.size(); ++i) {
      const Tensor* bias = attention_.biases[i];
      if (bias == nullptr) continue;
      if (bias->rank() > 0 && key >= bias->shape().back()) return false;
      if (bias->type() == ElementType::Bool &&
          !bias->data<bool>()[offset_in_bias(i, {item, head, query}) + key * bias_strides_[i][3]])
        return false;
    }
    return true;
  }

 private:
  int64_t offset_in_bias(size_t which, const std::array<int64_t, 3>& place) const {
    const Shape& strides = bias_strides_[which];
    return place[0] * strides[0] + place[1] * strides[1] + place[2] * strides[2];
  }

  // Returns how many of the first `end` keys the bias covers.
  template <class T>
  int64_t add_bias(size_t which, const std::array<int64_t, 3>& place, T* row, int64_t end) const {
    const Tensor& bias = *attention_.biases[which];
    const int64_t offset = offset_in_bias(which, place);
    if (bias.rank() > 0) end = std::min(end, bias.shape().back());
    const int64_t step = bias_strides_[which][3];
    if (bias.type() == ElementType::Bool) {
      const bool* kept = bias.data<bool>() + offset;
      for (int64_t i = 0; i < end; ++i) row[i] = kept[i * step] ? row[i] : least_value<T>();
    } else if (const T* addends = bias.data<T>() + offset; step == 1) {
      for (int64_t i = 0; i < end; ++i) row[i] += addends[i];
    } else {
      for (int64_t i = 0; i < end; ++i) row[i] += *addends;
    }
    return end;
  }

  template <class T>
  T exponentiate(int64_t head, T* row, int64_t count) const {
    if (std::all_of(row, row + count, [](T score) { return score == least_value<T>(); })) {
      std::fill_n(row, count, T{0});
      return 1;
    }
    const T sink =
        attention_.sinks != nullptr
            ? kernels::kExponentialsFactor * std::exp(attention_.sinks[head] - *std::max_element(row, row + count))
            : 0;
    if constexpr (std::is_same_v<T, float>) {
      return sink + kernels::table().exponentials(row, 1, nullptr, row, count);
    } else {
      return sink + kernels::plain_exponentials<T>(row, 1, nullptr, row, count);
    }
  }

  const Threads& threads_;
  const HeadAttention& attention_;
  Visibility visible_;
  Shape shape_;
  std::array<Shape, 2> bias_strides_;
};

int64_t scratch_per_thread(const HeadAttention& attention) {
  return kernels::attention_scratch_size(kernels::table(), attention.keys.shape.back(),
                                         attention.keys.shape[Heads::kPosition], attention.values.shape.back());
}

}  // namespace

Heads Heads::of(const Operand& operand, std::string_view role, int64_t count) {
  const Tensor& tensor = operand.tensor;
  require_rank(tensor, role, 3, 4);
  require_modest_if_empty(tensor.shape());
  const Shape strides = strides_of(operand);
  if (tensor.rank() == 4) return {tensor, 0, tensor.shape(), strides};
  const Shape& shape = tensor.shape();
  if (count < 1 || shape[2] % count != 0)
    fail_argument("{} is {}, whose last axis does not divide into {} heads.", role, tensor, count);
  return {tensor, 0, {shape[0], count, shape[1], shape[2] / count}, {strides[0], shape[2] / count, strides[1], 1}};
}

Heads Heads::part(Axis axis, int64_t first, int64_t count) const {
  Heads result = *this;
  result.offset += first * strides[axis];
  result.shape[axis] = count;
  return result;
}

void copy_heads(const Threads& threads, const Heads& from, Heads to) {
  copy_region(threads, from.shape, from.tensor, {from.offset, from.strides}, to.tensor, {to.offset, to.strides});
}

Shape appended_shape(const Tensor* past, std::string_view role, const Heads& recent) {
  Shape shape = recent.shape;
  if (past == nullptr) return shape;
  if (past->rank() == 4) shape[Heads::kPosition] = past->shape()[Heads::kPosition];
  if (past->type() != recent.tensor.type() || past->shape() != shape) {
    fail_argument("{} is {}, but must be {}{}, with any length on axis 2.", role, *past, recent.tensor.type(), shape);
  }
  shape[Heads::kPosition] = checked_add(shape[Heads::kPosition], recent.shape[Heads::kPosition]);
  return shape;
}

Heads append_heads(const Threads& threads, const Tensor* past, const Heads& recent, const Tensor& present) {
  const Heads all = Heads::of(present);
  const int64_t earlier = past != nullptr ? past->shape()[Heads::kPosition] : 0;
  if (past != nullptr) copy_heads(threads, Heads::of(*past), all);
  copy_heads(threads, recent, all.part(Heads::kPosition, earlier, recent.shape[Heads::kPosition]));
  return all;
}

Shape HeadAttention::score_shape() const {
  const Shape& q = queries.shape;
  const Shape& k = keys.shape;
  if (k[0] != q[0] || k[1] < 1 || q[1] % k[1] != 0 || k[3] != q[3] || k.slice(0, 3) != values.shape.slice(0, 3)) {
    fail_argument("as [batch,heads,length,size], the queries are {}, the keys {} and the values {}, which do not fit.",
                  q, k, values.shape);
  }
  const Shape shape = {q[0], q[1], q[2], k[2]};
  for (const Tensor* bias : biases) {
    if (bias == nullptr) continue;
    Shape covered = shape;
    if (bias->rank() > 0) covered.back() = std::min(bias->shape().back(), shape.back());
    require_broadcasts_to(*bias, "the mask", covered);
  }
  return shape;
}

Shape HeadAttention::output_shape(int64_t rank) const {
  const Shape& q = queries.shape;
  return rank == 4 ? Shape{q[0], q[1], q[2], values.shape.back()}
                   : Shape{q[0], q[2], checked_multiply(q[1], values.shape.back())};
}

float* HeadAttention::take_scratch(Scratch& scratch, int thread_count) const {
  return scratch.take<float>(checked_multiply(thread_count, scratch_per_thread(*this)));
}

void HeadAttention::run(const Threads& threads, float* scratch, const Heads& output, Visibility visible) const {
  const SoftmaxRows weigh(threads, *this, visible);
  const int64_t heads = queries.shape[Heads::kHead];
  const int64_t length = queries.shape[Heads::kPosition];
  const int64_t key_count = keys.shape[Heads::kPosition];
  const int64_t key_size = keys.shape.back();
  const int64_t value_size = values.shape.back();
  const double factor = scale.value_or(1 / std::sqrt(static_cast<double>(key_size)));
  const auto row_step = [](const Heads& view) { return view.strides[Heads::kPosition]; };
  kernels::share_heads(
      threads, queries.shape[0] * heads, length, key_count * (key_size + value_size),
      [&](int64_t number, int64_t first, int64_t end, int thread) {
        const int64_t item = number / heads;
        const int64_t head = number % heads;
        const int64_t shared = head / (heads / keys.shape[Heads::kHead]);
        float* memory = scratch + thread * scratch_per_thread(*this);
        if (queries.tensor.type() == ElementType::Float32) {
          return kernels::attend(
              kernels::table(),
              {.queries = queries.at<float>(item, head, first),
               .query_count = end - first,
               .query_stride = row_step(queries),
               .keys = {keys.at<float>(item, shared, 0), key_size, key_count, row_step(keys), true},
               .values = {values.at<float>(item, shared, 0), key_count, value_size, row_step(values)},
               .output = output.at<float>(item, head, first),
               .output_stride = row_step(output),
               .scale = static_cast<float>(factor)},
              memory, [&](int64_t query, float* row, float by) { return weigh(item, head, first + query, row, by); },
              [&](int64_t query, int64_t key) { return weigh.sees(item, head, first + query, key); });
        }
        auto* row = reinterpret_cast<double*>(memory);
        for (int64_t query = first; query < end; ++query) {
          plain_product<double>({queries.at<double>(item, head, query), 0, 1},
                                {keys.at<double>(item, shared, 0), 1, row_step(keys)}, 1, key_size, key_count, row);
          const double total = weigh(item, head, query, row, factor);
          auto* result = output.at<double>(item, head, query);
          std::fill_n(result, value_size, 0);
          for (int64_t key = 0; key < key_count; ++key) {
            if (row[key] == 0 && !weigh.sees(item, head, query, key)) continue;
            const double weight = row[key] / total;
            const double* value = values.at<double>(item, shared, key);
            for (int64_t i = 0; i < value_size; ++i) result[i] += weight * value[i];
          }
        }
      });
}

void Rotation::apply(const float* from, const float* cosines, const float* sines, float* to, int64_t features) const {
  kernels::typed_table().rotate(from, cosines, sines, to, pairs, interleaved);
  if (to != from) std::copy(from + 2 * pairs, from + features, to + 2 * pairs);
}

KeyRange span_in_cache(int64_t last_position, int64_t steps, int64_t total, int64_t stored, bool shares_cache) {
  const int64_t end = last_position + 1;
  const int64_t first = steps == total ? 0 : end - steps;
  if (end < 0 || end > total || first < 0 || (shares_cache ? end : first) > stored) {
    fail_argument("seqlens_k holds {}, which does not fit {} new tokens, a past of {} and a total of {}.",
                  last_position, steps, stored, total);
  }
  return {first, end};
}

int64_t checked_total_length(const Operands& operands, int64_t steps) {
  const int64_t total = operands.integer(GroupQueryInputs::kTotal, "total_sequence_length");
  if (total < steps) fail_argument("total_sequence_length is {}, but the query alone is {}.", total, operands.input(0));
  if (total > INT32_MAX) fail_argument("total_sequence_length is {}, but must fit an int32.", total);
  return total;
}

int64_t unpadded_length(const Tensor& lengths, int64_t item, int64_t keys) {
  const int64_t length = lengths.data<int64_t>()[item];
  if (length < 0 || length > keys) fail_argument("nonpad_kv_seqlen holds {}, but there are {} keys.", length, keys);
  return length;
}

int64_t rotary_head_count(int64_t given, bool is_standard, const Tensor& input, const Tensor& cosines) {
  const int64_t cached = checked_multiply(2, cosines.shape().back());
  return given == 0 && !is_standard && cached > 0 && input.rank() == 3 ? input.shape().back() / cached : given;
}

const float* angles_at(const Tensor& table, int64_t position) {
  if (position < 0 || position >= table.shape().product(0, table.rank() - 1)) {
    fail_argument("position {} is out of range for a cos_cache of {}. The text may be longer than the model allows.",
                  position, table);
  }
  return table.data<float>() + position * table.shape().back();
}

}  // namespace loadstone
