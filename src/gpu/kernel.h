// What a kernel is, and what it sees. A kernel turns a node that `prepare` has checked into launches.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "gpu/session_memory.h"
#include "runtime/device/partition_plan.h"

namespace loadstone::gpu {

// What a kernel sees of one set of shapes. Of the operands' elements, it sees only those of its host inputs.
class KernelContext : public Operands {
 public:
  KernelContext(const Operands& operands, const PartitionProgram& program, size_t step, std::span<const Tensor> weights,
                const Gpu& gpu, const Capabilities& capabilities, PartitionPlan& plan, LaunchList& list)
      : Operands(operands),
        step_number_(step),
        step_(program.steps[step]),
        weights_(weights),
        gpu_(gpu),
        capabilities_(capabilities),
        plan_(plan),
        list_(list) {}

  // Its paths are those that this node may take.
  const Capabilities& capabilities() const { return capabilities_; }
  bool may_take(Paths paths) const { return (capabilities_.paths & paths) != 0; }
  int64_t largest_binding() const { return static_cast<int64_t>(gpu_.limits().largest_binding); }

  // Memory::kNothing if the input is left out.
  Memory input_memory(int index);
  Memory output_memory(int index);
  // It lasts for this node.
  Memory scratch(int64_t elements, ElementType type = ElementType::Float32);
  // A copy of data that the host has worked out for these shapes.
  Memory table(std::span<const std::byte> bytes);
  // `count` integers that the host works out for each run.
  Memory run_table(int64_t count, RunTable::Fill fill);
  // Returns what a shader is to put in Memory::kStatus, for the run to end with an error. That has the index at fault
  // between these two texts, with a space before it.
  int add_check(std::string_view before, std::string after);

  // `cost` is that of all groups. It and `follows_length` are as in Launch.
  template <class Parameters>
  void launch(std::string_view shader, std::span<const int32_t> constants, const Parameters& parameters,
              std::initializer_list<Memory> writes, std::span<const Memory> reads, int64_t groups, int64_t cost,
              bool follows_length = false) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(&parameters, 1));
    add_launch({.shader = shader,
                .constants = {constants.begin(), constants.end()},
                .parameters = {bytes.begin(), bytes.end()},
                .groups = groups,
                .follows_length = follows_length},
               writes, reads, cost);
  }

 private:
  void add_launch(Launch launch, std::span<const Memory> writes, std::span<const Memory> reads, int64_t cost);
  Memory memory_of(int buffer) const;

  size_t step_number_;
  const PartitionStep& step_;
  std::span<const Tensor> weights_;
  const Gpu& gpu_;
  const Capabilities& capabilities_;
  PartitionPlan& plan_;
  LaunchList& list_;
};

using Kernel = std::function<void(KernelContext&)>;

// What the maker of a kernel sees, once, at load.
struct LoadContext {
  const Node& node;    // For its operands. Its attributes come parsed, from the operator.
  const Operator& op;  // It lives as long as the kernel.
  SessionMemory& memory;
  const Threads& threads;
  Paths paths;
  uint32_t taken_inputs = 0;  // The other constants are uploaded as they are.

  // The form named `format` of a constant input, on the device. The first node to ask makes it.
  Tensor take(int input, const std::string& format, FunctionRef<Tensor()> make);
  size_t largest_binding() const { return memory.gpu()->limits().largest_binding; }
};

// The constant as its model stores it, which for a widened one is in 16 bits.
inline Constant& stored_form(Constant& weight) {
  return weight.narrow_form() != nullptr ? *weight.narrow_form() : weight;
}

// As in shaders/interface.h.
int32_t storage_format_of(ElementType type);

Memory memory_of_weight(const Tensor& weight);

// Throws if the number does not fit a shader's integer.
int narrow(int64_t number);

// Reading or writing an element in memory takes about as long as this many multiply-adds.
inline constexpr int64_t kMemoryCost = 16;

inline constexpr TypeSet kDeviceIntegers = kBytes | kIndexTypes;

struct KernelDefinition {
  // Says why it cannot run a node, or is empty.
  using Refusal = std::function<std::string(const Node&, const Operator&)>;

  std::function<Kernel(LoadContext&)> load;
  Refusal refusal;
  Claim claim;                                     // Its host inputs are those beside the ones that `prepare` reads.
  TypeSet types = kFloat32 | kHalves | kBooleans;  // Of its operands.
  uint32_t integer_inputs = 0;                     // These may be of any other.
  uint32_t sliced_inputs = 0;  // As a constant matrix, one of these may exceed the device's limit for a binding.
  std::string_view cases;      // The known cases of its plain shaders, between bars. A device must pass them first.
  Paths paths = 0;             // Those on matrix units that it has, for any type.

  // It is heavy, and only multiplies and sums these inputs.
  KernelDefinition& multiplies(std::initializer_list<int> inputs);
  KernelDefinition& with_role(Claim::Role role);
  // It reads these on the host, in a RunTable.
  KernelDefinition& reads_in_each_run(std::initializer_list<int> inputs);
  KernelDefinition& also_for(TypeSet more);
  KernelDefinition& only_for(TypeSet allowed);
  KernelDefinition& integers_in(std::initializer_list<int> inputs);
  KernelDefinition& slices(std::initializer_list<int> inputs);
  KernelDefinition& unless(Refusal reason);
};

class KernelSet {
 public:
  KernelSet();

  // Names are spelled as in the registry.
  KernelDefinition& add(std::string_view name, std::function<Kernel(LoadContext&)> load);
  // Null if there is none.
  const KernelDefinition* find(const Node& node) const;
  std::vector<std::string> names() const;

 private:
  std::map<std::string, KernelDefinition> definitions_;
};

void add_attention_kernels(KernelSet& kernels);
void add_convolution_kernels(KernelSet& kernels);
void add_elementwise_kernels(KernelSet& kernels);
void add_indexing_kernels(KernelSet& kernels);
void add_low_bit_kernel(KernelSet& kernels);
void add_matmul_kernels(KernelSet& kernels);
void add_movement_kernels(KernelSet& kernels);
void add_norm_kernels(KernelSet& kernels);
void add_ordering_kernels(KernelSet& kernels);
void add_quantized_kernels(KernelSet& kernels);
void add_recurrent_kernels(KernelSet& kernels);
void add_reduction_kernels(KernelSet& kernels);
void add_sampling_kernels(KernelSet& kernels);
void add_stft_kernel(KernelSet& kernels);

}  // namespace loadstone::gpu
