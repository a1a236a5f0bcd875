// src/ops has the operators, a file per family, and registry.h lists them.
//
// An operator parses its node's attributes once, in its constructor. `prepare` then checks the inputs' types and shapes
// and gives the outputs', for the optimizer and for every provider. `run` is the CPU's implementation. This header
// says what each of those steps sees.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "base/thread_pool.h"
#include "base/type_set.h"
#include "graph/graph.h"
#include "kernels/kernel_table.h"
#include "loadstone/value.h"

namespace loadstone {

class Stream;

struct Operand {
  Tensor tensor;
  // Elements from one row of the last axis to the next, or 0 when dense. Only float32 operands of operators that
  // accept it are ever strided.
  int64_t row_stride = 0;

  int64_t effective_row_stride() const {
    return row_stride != 0 || tensor.rank() == 0 ? row_stride : tensor.shape().back();
  }
};

// A node's inputs and outputs. Those that are left out are null.
class Operands {
 public:
  Operands(std::span<const Operand* const> inputs, std::span<Operand* const> outputs)
      : inputs_(inputs), outputs_(outputs) {}

  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(outputs_.size()); }
  std::span<const Operand* const> inputs() const { return inputs_; }
  std::span<Operand* const> outputs() const { return outputs_; }
  bool has_input(int index) const { return index < input_count() && inputs_[index] != nullptr; }
  bool has_output(int index) const { return index < output_count() && outputs_[index] != nullptr; }

  const Operand& input_operand(int index) const { return *inputs_[index]; }
  const Tensor& input(int index) const { return inputs_[index]->tensor; }
  const Shape& output_shape(int index) const { return outputs_[index]->tensor.shape(); }
  // Null if it is left out.
  const Tensor* optional_input(int index) const { return has_input(index) ? &input(index) : nullptr; }
  // Throws unless the input's type is one of `allowed`.
  const Tensor& input(int index, TypeSet allowed) const;
  // Throws unless the input has the type of input 0.
  const Tensor& input_like_first(int index) const;

  // The elements of an int32 or int64 input. Empty if it is left out.
  Shape integers(int index) const;
  // The only element of an input of any number type.
  int64_t integer(int index, std::string_view role) const;
  double real(int index, std::string_view role) const;

 protected:
  std::span<const Operand* const> inputs_;
  std::span<Operand* const> outputs_;
};

// A request that two operands share memory. The planner may refuse any of them, so `run` must work either way.
struct AliasRequest {
  enum class Kind : uint8_t {
    View,       // The output is a part of the input.
    Embed,      // The input is a part of the output.
    Overwrite,  // The output may replace an input of its size.
  };

  Kind kind;
  int input;
  int output;
  int64_t offset = 0;      // Of the part, in elements.
  int64_t row_stride = 0;  // Of the part, or 0 when it is dense.
};

// What `prepare` sees: types and shapes, and the elements of those inputs that the definition asks for.
class Planning : public Operands {
 public:
  Planning(const Operands& operands, int thread_count, std::vector<AliasRequest>* requests = nullptr)
      : Operands(operands), thread_count_(thread_count), requests_(requests) {}

  void set_output(int index, ElementType type, Shape shape);
  void set_output_like(int index, const Tensor& model) { set_output(index, model.type(), model.shape()); }

  // A node whose outputs are all empty does not run.
  bool has_output_elements() const;

  int thread_count() const { return thread_count_; }
  size_t scratch_bytes() const { return scratch_bytes_; }
  template <class T>
  void set_scratch(int64_t count) {
    set_scratch_bytes(count, sizeof(T));
  }

  // When every View and Embed request of a node is granted, the node does not run.
  void request(const AliasRequest& alias) {
    if (requests_ != nullptr && has_output(alias.output)) requests_->push_back(alias);
  }
  void may_overwrite(int input) { request({AliasRequest::Kind::Overwrite, input, 0}); }

  // For an operator with a length input: what `prepare` has said holds for every length up to this.
  void note_capacity(int64_t length) { capacity_ = length; }
  // Negative if it holds only for the length that was given.
  int64_t capacity() const { return capacity_; }

  // Tells the optimizer that other input sizes could give an output of another rank.
  void note_rank_depends_on_sizes() { rank_depends_on_sizes_ = true; }
  bool rank_depends_on_sizes() const { return rank_depends_on_sizes_; }
  // The same, where only the last size of one input matters.
  void note_rank_depends_on_last_size_of(int input) { rank_deciding_input_ = input; }
  std::optional<int> rank_deciding_input() const { return rank_deciding_input_; }

 private:
  void set_scratch_bytes(int64_t count, size_t size);

  int thread_count_;
  std::vector<AliasRequest>* requests_;
  size_t scratch_bytes_ = 0;
  int64_t capacity_ = -1;
  bool rank_depends_on_sizes_ = false;
  std::optional<int> rank_deciding_input_;
};

// What `run` sees. The outputs have their memory, and at least one of them has elements.
class Context : public Operands {
 public:
  Context(const Operands& operands, std::byte* scratch, const Threads& threads)
      : Operands(operands), scratch_(scratch), threads_(threads) {}

  Operand& output_operand(int index) const { return *outputs_[index]; }
  Tensor& output(int index) const { return outputs_[index]->tensor; }

  // Aligned to a cache line.
  template <class T>
  T* scratch() const {
    return reinterpret_cast<T*>(scratch_);
  }
  const Threads& threads() const { return threads_; }

 private:
  std::byte* scratch_;
  const Threads& threads_;
};

// What `pack` sees.
class Packing {
 public:
  Packing(const Node& node, const Threads& threads) : node_(node), threads_(threads) {}

  // Null unless the input is a float32 constant.
  const Constant* weight(int input) const;
  // The input's 16-bit elements, if it is a constant that has those or was widened from them. Otherwise null.
  const Constant* narrow_weight(int input) const;

  bool has_input(int input) const { return node_.input(input) != nullptr; }
  // Null unless the input is a constant.
  Constant* constant(int input) const { return node_.constant_input(input); }

  // The weight's form named `format`, which the first node to ask makes. From then on, `run` sees only the type and
  // shape of this input.
  Tensor take(int input, const std::string& format, FunctionRef<Tensor()> make);
  // For a form of `size` floats.
  Tensor take(int input, const std::string& format, int64_t size, FunctionRef<void(float*)> fill);

  bool is_taken(int input) const { return std::ranges::count(taken_, input) > 0; }
  const Threads& threads() const { return threads_; }

 private:
  const Node& node_;
  const Threads& threads_;
  std::vector<int> taken_;
};

// An operator whose outputs' types and shapes are known before it runs. The constructor parses the attributes.
// `prepare` and `run` are called from many threads at once.
class Operator {
 public:
  virtual ~Operator() = default;

  // Checks the inputs, and sets each output's type and shape.
  virtual void prepare(Planning& plan) const = 0;

  virtual void run(Context& context) const = 0;

  // Called once before the first run on the CPU, to bring constant inputs into the kernels' format.
  virtual void pack(Packing& /*packing*/) {}

  // The kernel function that this node computes on float32, if it is one. The optimizer fuses such nodes.
  virtual std::optional<kernels::Activation> as_activation() const { return std::nullopt; }
  // Likewise, if it has two inputs.
  virtual std::optional<kernels::Binary> as_binary() const { return std::nullopt; }
};

// An operator whose parsed attributes other providers need too, so that they do not parse the node again.
template <class Parsed>
class OperatorWith : public Operator {
 public:
  const Parsed& attributes() const { return attributes_; }

 protected:
  explicit OperatorWith(const Node& node) : attributes_(node) {}

  const Parsed attributes_;
};

// The operator must be an OperatorWith<Parsed>.
template <class Parsed>
const Parsed& attributes_of(const Operator& op) {
  return dynamic_cast<const OperatorWith<Parsed>&>(op).attributes();
}

// For float32, float16 and bfloat16.
kernels::FloatFormat format_of(ElementType type);

// What a DynamicOperator sees. It may keep its inputs, whole or in part, as outputs.
class DynamicContext {
 public:
  virtual ~DynamicContext() = default;

  virtual int input_count() const = 0;
  // None if the input is left out.
  virtual const Value& input(int index) const = 0;
  // What the caller of the run offered for an output that is present, if anything.
  virtual const Value& offered_output(int index) const = 0;
  virtual void set_output(int index, Value value) = 0;
  virtual const Threads& threads() const = 0;
  // The caller's stream, if it gave one.
  virtual Stream* stream() const = 0;
  // Whether work on that stream must be done when the node returns.
  virtual bool waits() const = 0;
  // Uninitialized, and in memory that earlier runs have used, if they can spare some.
  virtual Tensor new_tensor(ElementType type, Shape shape) = 0;

  // Runs one of the node's subgraphs. It takes the inputs over. The outputs must be None, and are filled.
  virtual void run_subgraph(size_t index, std::span<Value> inputs, std::span<Value> outputs) = 0;
  // Runs one that has no inputs, and makes its outputs the node's.
  virtual void run_branch(size_t index) = 0;
};

// An operator whose outputs' sizes depend on data, or that takes or gives values other than tensors. It makes its
// own outputs, and planning resumes after it.
class DynamicOperator {
 public:
  virtual ~DynamicOperator() = default;

  virtual void run(DynamicContext& context) const = 0;
};

}  // namespace loadstone
