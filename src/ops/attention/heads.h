// What the attention operators share: their view of a tensor as heads, and the attention itself.
#pragma once

#include <array>
#include <cmath>
#include <optional>

#include "ops/attention/attributes.h"
#include "ops/scratch.h"

namespace loadstone {

// A view of [batch][head][position][feature]. The features are adjacent.
struct Heads {
  enum Axis { kBatch, kHead, kPosition, kFeature };

  Tensor tensor;
  int64_t offset = 0;
  Shape shape;
  Shape strides;

  // Rank 4 is in that order already. Rank 3 is [batch][position][heads x features], with `count` heads.
  static Heads of(const Operand& operand, std::string_view role, int64_t count);
  static Heads of(const Tensor& tensor) { return of({tensor}, "", 0); }

  // `count` of its entries along one axis.
  Heads part(Axis axis, int64_t first, int64_t count) const;

  template <class T>
  T* at(int64_t item, int64_t head, int64_t position) const {
    return const_cast<T*>(tensor.data<T>()) + offset + item * strides[kBatch] + head * strides[kHead] +
           position * strides[kPosition];
  }
};

// For views of one shape and type.
void copy_heads(const Threads& threads, const Heads& from, Heads to);

// The shape of `past`, which may be null, with the positions of `recent` after its own.
Shape appended_shape(const Tensor* past, std::string_view role, const Heads& recent);
Heads append_heads(const Threads& threads, const Tensor* past, const Heads& recent, const Tensor& present);

struct KeyRange {
  int64_t first;
  int64_t end;
};

// softmax(softcap(queries x keys * scale) + biases) x values. Adjacent query heads share a head of keys and values.
// A hidden key and its value are not read, and a query that may see no key gives zeros.
struct HeadAttention {
  // The point at which `scores` is written.
  enum class Stage { Scaled, Capped, Biased, Weights };

  Heads queries, keys, values;
  std::optional<double> scale;  // By default, one over the root of the head size.
  double softcap = 0;
  // Each broadcasts to [batch][head][query][key], but its last axis may be short, which hides the keys beyond it.
  // A bool hides the keys where it is false. Other types are those of the queries.
  std::array<const Tensor*, 2> biases{};
  // For each head, a score that joins the softmax without having a value. May be null.
  const float* sinks = nullptr;
  Tensor* scores = nullptr;
  Stage stage = Stage::Scaled;
  float hidden_score = -INFINITY;  // What the stage Biased gives for the keys outside a query's range.

  // Throws unless the views fit each other. Returns [batch][head][query][key].
  Shape score_shape() const;
  // As rank 3 or 4, in the sense of Heads::of.
  Shape output_shape(int64_t rank) const;

  float* take_scratch(Scratch& scratch, int thread_count) const;
  void run(const Threads& threads, float* scratch, const Heads& output,
           FunctionRef<KeyRange(int64_t item, int64_t query)> visible) const;
};

// Turns the first 2 x `pairs` features of a head by the given angles, and copies the rest. `to` may be `from`.
struct Rotation {
  int64_t pairs;
  bool interleaved;  // A pair is two neighbours, rather than one feature from each half.

  void apply(const float* from, const float* cosines, const float* sines, float* to, int64_t features) const;
};

// Where an item's `steps` new tokens lie in GroupQueryAttention's cache, whose past has `stored` positions. A first
// prompt starts at 0, and may be padded at its end. Throws if they do not fit.
KeyRange span_in_cache(int64_t last_position, int64_t steps, int64_t total, int64_t stored, bool shares_cache);

// GroupQueryAttention's total_sequence_length. Throws unless it covers the `steps` new tokens, and fits an int32.
int64_t checked_total_length(const Operands& operands, int64_t steps);

// An item's entry in nonpad_kv_seqlen. Throws unless there are that many keys.
int64_t unpadded_length(const Tensor& lengths, int64_t item, int64_t keys);

// Without "num_heads", ONNX Runtime's RotaryEmbedding takes the size of a head from the cache.
int64_t rotary_head_count(int64_t given, bool is_standard, const Tensor& input, const Tensor& cosines);

// It also takes the position of the first token alone.
inline bool is_first_position_alone(const Tensor& positions, bool is_standard) {
  return !is_standard && positions.rank() < 2 && positions.size() == 1;
}

// A row of a table of cosines or sines. Throws if it has no such row.
const float* angles_at(const Tensor& table, int64_t position);

// Those of GroupQueryAttention, after the query.
struct GroupQueryInputs {
  enum Input : int {
    kKey = 1,
    kValue,
    kPastKey,
    kPastValue,
    kLastPositions,
    kTotal,
    kCosines,
    kSines,
    kPositions,
    kBias,
    kSinks,
    kKeyScale,
    kValueScale,
    kQueryNorm,
    kKeyNorm,
    kQueryLengths
  };
};

}  // namespace loadstone
