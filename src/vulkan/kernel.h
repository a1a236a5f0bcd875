// What a kernel is, and what it sees. A kernel turns a node that `prepare` has checked into dispatches.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "runtime/device/part_plan.h"
#include "vulkan/account.h"
#include "vulkan/script.h"

namespace loadstone::vulkan {

// What a kernel sees of one set of shapes. Of the operands' elements, it sees only those of its host inputs.
class KernelContext : public Operands {
 public:
  KernelContext(const Operands& operands, const PartStep& step, std::span<const Tensor> weights, const Gpu& gpu,
                PartPlan& plan, Script& script)
      : Operands(operands), step_(step), weights_(weights), gpu_(gpu), plan_(plan), script_(script) {}

  // Script::kNothing if the input is left out.
  Memory input_memory(int index);
  Memory output_memory(int index);
  // It lasts for this node.
  Memory scratch(int64_t elements);
  // A copy of data that the host has worked out for these shapes.
  Memory table(std::span<const std::byte> bytes);
  // Returns what a shader is to put in Script::kStatus, for the run to end with an error. That has the index at fault
  // between these two texts.
  int add_check(std::string_view before, std::string after);

  // `cost` is that of all groups, as in Dispatch.
  template <class Parameters>
  void dispatch(Shader shader, std::span<const int32_t> constants, const Parameters& parameters,
                std::initializer_list<Memory> writes, std::span<const Memory> reads, int64_t groups, int64_t cost) {
    add_dispatch(shader, constants, table(std::as_bytes(std::span(&parameters, 1))), writes, reads, groups, cost);
  }

 private:
  void add_dispatch(Shader shader, std::span<const int32_t> constants, const Memory& parameters,
                    std::span<const Memory> writes, std::span<const Memory> reads, int64_t groups, int64_t cost);
  Memory memory_of(int buffer) const;

  const PartStep& step_;
  std::span<const Tensor> weights_;
  const Gpu& gpu_;
  PartPlan& plan_;
  Script& script_;
};

using Kernel = std::function<void(KernelContext&)>;

// What the maker of a kernel sees, once, at load.
struct Loading {
  const Node& node;
  const Operator& op;  // It lives as long as the kernel.
  Account& account;
  const Threads& threads;
  uint32_t taken_inputs = 0;  // The other constants are uploaded as they are.

  // The form named `format` of a constant input, on the device. The first node to ask makes it.
  Tensor take(int input, const std::string& format, FunctionRef<Tensor()> make);
  size_t largest_binding() const { return account.gpu().device().physical().largest_binding; }
};

Memory memory_of_weight(const Tensor& weight);

// Throws if the number does not fit a shader's integer.
int narrow(int64_t number);

// Reading or writing an element in memory takes about as long as this many multiply-adds.
inline constexpr int64_t kMemoryCost = 16;

struct KernelDefinition {
  std::function<Kernel(Loading&)> load;
  std::function<std::string(const Node&)> refusal;  // Empty for a node that it can run.
  bool is_heavy = false;
  bool needs_rounding = true;   // Whether a float16 output may have more digits than that type.
  uint32_t host_inputs = 0;     // Beside those that `prepare` reads.
  uint32_t integer_inputs = 0;  // The others are float32, float16 or bool.
  uint32_t sliced_inputs = 0;   // As a constant matrix, one of these may exceed the device's limit for a binding.

  KernelDefinition& heavy();
  KernelDefinition& needs_no_rounding();
  KernelDefinition& plans_with(std::initializer_list<int> inputs);
  KernelDefinition& integers_in(std::initializer_list<int> inputs);
  KernelDefinition& slices(std::initializer_list<int> inputs);
  KernelDefinition& unless(std::function<std::string(const Node&)> reason);
};

class KernelSet {
 public:
  KernelSet();

  // Names are spelled as in the registry.
  KernelDefinition& add(std::string_view name, std::function<Kernel(Loading&)> load);
  // Null if there is none.
  const KernelDefinition* find(const Node& node) const;
  std::vector<std::string> names() const;

 private:
  std::map<std::string, KernelDefinition> definitions_;
};

void add_attention_kernels(KernelSet& kernels);
void add_convolution_kernels(KernelSet& kernels);
void add_elementwise_kernels(KernelSet& kernels);
void add_matmul_kernels(KernelSet& kernels);
void add_movement_kernels(KernelSet& kernels);
void add_norm_kernels(KernelSet& kernels);
void add_reduction_kernels(KernelSet& kernels);

}  // namespace loadstone::vulkan
