#include "fuzz/proto_mutator.h"

#include <cstring>
#include <limits>
#include <optional>
#include <random>
#include <vector>

#include "fuzz/target.h"
#include "loadstone/loadstone.h"
#include "onnx/wire.h"

namespace loadstone::fuzz {
namespace {

using onnx::WireType;

enum class Kind { Leaf, Model, Graph, Function, Node, Attribute, Tensor, Sparse, Port, Type, Container, Axes, Flat };

struct Nesting {
  Kind outer;
  uint32_t number;
  Kind inner;
};

// The fields of onnx.proto that are messages. A Flat one has none in turn.
constexpr Nesting kNestings[] = {
    {Kind::Model, 7, Kind::Graph},       {Kind::Model, 8, Kind::Flat},      {Kind::Model, 25, Kind::Function},
    {Kind::Graph, 1, Kind::Node},        {Kind::Graph, 5, Kind::Tensor},    {Kind::Graph, 11, Kind::Port},
    {Kind::Graph, 12, Kind::Port},       {Kind::Graph, 15, Kind::Sparse},   {Kind::Function, 7, Kind::Node},
    {Kind::Function, 9, Kind::Flat},     {Kind::Node, 5, Kind::Attribute},  {Kind::Function, 11, Kind::Attribute},
    {Kind::Attribute, 5, Kind::Tensor},  {Kind::Attribute, 6, Kind::Graph}, {Kind::Attribute, 14, Kind::Type},
    {Kind::Attribute, 22, Kind::Sparse}, {Kind::Sparse, 1, Kind::Tensor},   {Kind::Sparse, 2, Kind::Tensor},
    {Kind::Tensor, 13, Kind::Flat},      {Kind::Port, 2, Kind::Type},       {Kind::Type, 1, Kind::Container},
    {Kind::Container, 2, Kind::Axes},    {Kind::Axes, 1, Kind::Flat},
};
constexpr uint32_t kTensorDims = 1, kTensorType = 2, kTensorData = 9;
constexpr int kDeepestMessage = 40;
constexpr size_t kLargestTensor = 8192;

struct Part {
  uint32_t number = 0;
  WireType type = WireType::Delimited;
  Kind kind = Kind::Leaf;
  int64_t integer = 0;
  std::string bytes;
  std::vector<Part> parts;
};

void decode(std::string_view message, Part& outer, int depth) {
  onnx::for_each_field(std::as_bytes(std::span(message)), [&](const onnx::Field& field) {
    Part& part = outer.parts.emplace_back(Part{field.number(), field.type()});
    if (part.type == WireType::Varint) return void(part.integer = field.integer());
    const onnx::Bytes bytes = part.type == WireType::Delimited ? field.bytes() : field.fixed_values(part.type);
    part.bytes.assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (part.type != WireType::Delimited || depth == kDeepestMessage) return;
    for (const Nesting& nesting : kNestings) {
      if (nesting.outer == outer.kind && nesting.number == part.number) part.kind = nesting.inner;
    }
    if (part.kind != Kind::Leaf) decode(std::exchange(part.bytes, {}), part, depth + 1);
  });
}

std::string encode(const Part& outer) {
  std::string message;
  for (const Part& part : outer.parts) {
    if (part.type == WireType::Delimited) {
      onnx::write_bytes_field(message, part.number, part.kind == Kind::Leaf ? part.bytes : encode(part));
    } else if (part.type == WireType::Varint) {
      onnx::write_integer_field(message, part.number, part.integer);
    } else if (part.number < 16) {  // The key of every such field of ONNX takes one byte.
      message += static_cast<char>(part.number << 3 | static_cast<uint32_t>(part.type));
      message += part.bytes;
    }
  }
  return message;
}

void fit_data_to_shape(Part& tensor) {
  double bits = 0;
  double count = 1;
  for (const Part& part : tensor.parts) {
    if (part.number == kTensorDims) count *= static_cast<double>(part.integer);
    if (part.number == kTensorType) bits = bits_of(element_type_from_onnx(part.integer).value_or(ElementType::Bool));
  }
  if (!(count >= 0 && count * bits <= 8 * kLargestTensor)) return;
  const auto size = static_cast<size_t>((count * bits + 7) / 8);
  for (Part& part : tensor.parts) {
    if (part.number != kTensorData || part.type != WireType::Delimited) continue;
    while (!part.bytes.empty() && part.bytes.size() < size) part.bytes += part.bytes;
    part.bytes.resize(size);
  }
}

class Mutator {
 public:
  explicit Mutator(uint32_t seed) : random_(seed) {}

  void mutate(Part& model) {
    list_places(model);
    if (places_.empty()) return;
    const auto [outer, index] = pick(places_);
    Part& part = outer->parts[index];
    const auto position = outer->parts.begin() + static_cast<ptrdiff_t>(index);
    switch (random_() % (part.kind == Kind::Leaf ? 12 : 3)) {
      case 0: outer->parts.erase(position); break;
      case 1: outer->parts.insert(position, Part(part)); break;
      case 2:
      case 3: part = Part(one_like(part, outer->kind)); break;
      default: change_value(part, outer->kind);
    }
    if (outer->kind == Kind::Tensor) fit_data_to_shape(*outer);
  }

 private:
  struct Place {
    Part* outer;
    size_t index;
  };

  template <class Items>
  auto pick(const Items& items) -> std::remove_cvref_t<decltype(items[0])> {
    return items[random_() % std::size(items)];
  }

  void list_places(Part& outer) {
    for (size_t i = 0; i < outer.parts.size(); ++i) {
      // A changed name mostly breaks the graph, where a changed number reaches an operator.
      const bool is_number = outer.parts[i].type != WireType::Delimited ||
                             (outer.kind == Kind::Tensor && outer.parts[i].number == kTensorData);
      places_.insert(places_.end(), is_number ? 6 : 1, {&outer, i});
      list_places(outer.parts[i]);
    }
  }

  // Another field of the same meaning, such as another node's operator or input.
  const Part& one_like(const Part& part, Kind outer) {
    std::vector<const Part*> alike;
    for (const Place& place : places_) {
      const Part& other = place.outer->parts[place.index];
      if (place.outer->kind == outer && other.number == part.number) alike.push_back(&other);
    }
    return *pick(alike);
  }

  int64_t new_integer(int64_t old) {
    constexpr int64_t kEdges[] = {INT64_MIN, INT32_MIN, 64,        255,       4096,      65536,
                                  1 << 24,   INT32_MAX, 1LL << 32, 1LL << 40, 1LL << 62, INT64_MAX};
    switch (random_() % 4) {
      case 0: return pick(kEdges);
      case 1: return static_cast<int64_t>(static_cast<uint64_t>(old) + random_() % 5 - 2);
      case 2: return static_cast<int64_t>(random_() % 36);
      default: return static_cast<int64_t>(random_() % 9) - 4;
    }
  }

  template <class T>
  void overwrite_element(std::string& bytes, T value) {
    std::memcpy(bytes.data() + random_() % (bytes.size() / sizeof(T)) * sizeof(T), &value, sizeof(T));
  }

  void change_value(Part& part, Kind outer) {
    using Limits = std::numeric_limits<float>;
    constexpr float kReals[] = {0, -1, 0.5F, 3, 1e-30F, 1e9F, 1e30F, Limits::infinity(), Limits::quiet_NaN()};
    const bool is_data = outer == Kind::Tensor && part.number == kTensorData && part.bytes.size() >= sizeof(float);
    if (part.type == WireType::Varint) {
      part.integer = new_integer(part.integer);
    } else if (is_data && part.bytes.size() >= sizeof(int64_t) && random_() % 2 == 0) {
      overwrite_element(part.bytes, new_integer(0));
    } else if (is_data || part.type != WireType::Delimited) {
      overwrite_element(part.bytes, pick(kReals));
    } else if (outer == Kind::Node && part.number == 4) {
      static const std::vector<std::string> operators = supported_operators();
      part.bytes = pick(operators);
      part.bytes.erase(0, part.bytes.rfind('.') + 1);
    } else {
      const size_t size = part.bytes.size();
      part.bytes.resize(size + 16);
      part.bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(part.bytes.data()), size, part.bytes.size()));
    }
  }

  std::minstd_rand random_;
  std::vector<Place> places_;
};

}  // namespace

std::string mutate_model(std::string_view model, uint32_t seed) {
  // An .ort file is all offsets, so it keeps its length and its identifier.
  if (constexpr size_t kHeader = 8; model.size() > kHeader && model.substr(4, 4) == "ORTM") {
    std::string changed(model);
    std::mt19937 random(seed);
    for (int change = 0; change <= static_cast<int>(seed % 3); ++change) {
      char& byte = changed[kHeader + random() % (changed.size() - kHeader)];
      byte = static_cast<char>(random() % 2 == 0 ? random() : byte + 4 * (random() % 9) - 16);
    }
    return changed;
  }
  Part root = {.kind = Kind::Model};
  try {
    decode(model, root, 0);
  } catch (const Error&) {
    // What was sound so far is a model again.
  }
  Mutator(seed).mutate(root);
  return encode(root);
}

}  // namespace loadstone::fuzz
