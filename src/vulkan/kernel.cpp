#include "vulkan/kernel.h"

#include <cstring>

#include "base/arithmetic.h"
#include "vulkan/words.h"

namespace loadstone::vulkan {
namespace {

uint32_t bits_at(std::initializer_list<int> indices) {
  uint32_t bits = 0;
  for (const int index : indices) bits |= 1U << index;
  return bits;
}

void require_bindable(int64_t bytes, const Gpu& gpu) {
  const auto limit = static_cast<int64_t>(gpu.device().physical().largest_binding);
  if (bytes <= limit) return;
  fail(ErrorCode::ProviderFail, "it needs a buffer of {}, but {} allows {}. Use smaller inputs, or the CPU.",
       describe_bytes(bytes), gpu.name(), describe_bytes(limit));
}

}  // namespace

int narrow(int64_t number) {
  if (!std::in_range<int32_t>(number))
    fail(ErrorCode::ProviderFail, "the size {} is too large for the GPU's 32-bit indices. Use the CPU.", number);
  return static_cast<int>(number);
}

Memory memory_of_weight(const Tensor& weight) {
  return {.weight = &Gpu::range_of(weight), .bytes = Gpu::range_of(weight).bytes};
}

Memory KernelContext::memory_of(int buffer) const {
  require_bindable(static_cast<int64_t>(plan_.buffer(buffer).bytes), gpu_);
  return {.buffer = buffer, .bytes = plan_.buffer(buffer).bytes};
}

Memory KernelContext::input_memory(int index) {
  if (!has_input(index)) return Script::kNothing;
  if (weights_[index].storage().device != nullptr) return memory_of_weight(weights_[index]);
  return memory_of(plan_.buffer_of(step_.inputs[index]));
}

Memory KernelContext::output_memory(int index) { return memory_of(plan_.buffer_of(step_.outputs[index])); }

Memory KernelContext::scratch(int64_t elements) {
  require_bindable(checked_multiply(elements, kWordBytes), gpu_);
  return memory_of(plan_.add_scratch(static_cast<size_t>(elements) * kWordBytes));
}

Memory KernelContext::table(std::span<const std::byte> bytes) {
  require_bindable(std::ssize(bytes), gpu_);
  const Memory memory = {.offset = script_.constants.size(), .bytes = round_up(bytes.size(), kBufferAlignment)};
  script_.constants.resize(memory.offset + memory.bytes);
  std::memcpy(&script_.constants[memory.offset], bytes.data(), bytes.size());
  return memory;
}

int KernelContext::add_check(std::string_view before, std::string after) {
  script_.checks.push_back({message("{}: {}", step_.label.description, before), std::move(after)});
  return narrow(std::ssize(script_.checks));
}

void KernelContext::add_dispatch(Shader shader, std::span<const int32_t> constants, const Memory& parameters,
                                 std::span<const Memory> writes, std::span<const Memory> reads, int64_t groups,
                                 int64_t cost) {
  if (narrow(groups) == 0) return;
  Dispatch dispatch = {gpu_.pipelines().get(shader, constants, writes.size() + reads.size()),
                       {parameters},
                       writes.size(),
                       groups,
                       cost / groups + 1};
  for (const std::span<const Memory> some : {writes, reads})
    dispatch.bindings.insert(dispatch.bindings.end(), some.begin(), some.end());
  script_.dispatches.push_back(std::move(dispatch));
}

Tensor Loading::take(int input, const std::string& format, FunctionRef<Tensor()> make) {
  Tensor& shared = node.constant_input(input)->packed_form("on the GPU: " + format);
  if (shared.type() == ElementType::Undefined) shared = account.upload_weight(make());
  if (input < 32) taken_inputs |= 1U << input;
  return shared;
}

KernelDefinition& KernelDefinition::heavy() {
  is_heavy = true;
  return *this;
}

KernelDefinition& KernelDefinition::needs_no_rounding() {
  needs_rounding = false;
  return *this;
}

KernelDefinition& KernelDefinition::plans_with(std::initializer_list<int> inputs) {
  host_inputs = bits_at(inputs);
  return *this;
}

KernelDefinition& KernelDefinition::integers_in(std::initializer_list<int> inputs) {
  integer_inputs = bits_at(inputs);
  return *this;
}

KernelDefinition& KernelDefinition::slices(std::initializer_list<int> inputs) {
  sliced_inputs = bits_at(inputs);
  return *this;
}

KernelDefinition& KernelDefinition::unless(std::function<std::string(const Node&)> reason) {
  refusal = std::move(reason);
  return *this;
}

KernelSet::KernelSet() {
  add_attention_kernels(*this);
  add_convolution_kernels(*this);
  add_elementwise_kernels(*this);
  add_matmul_kernels(*this);
  add_movement_kernels(*this);
  add_norm_kernels(*this);
  add_reduction_kernels(*this);
}

KernelDefinition& KernelSet::add(std::string_view name, std::function<Kernel(Loading&)> load) {
  return definitions_[std::string(name)] = {std::move(load)};
}

const KernelDefinition* KernelSet::find(const Node& node) const {
  const auto found = definitions_.find(qualified_name(node.domain, node.op_type));
  return found != definitions_.end() ? &found->second : nullptr;
}

std::vector<std::string> KernelSet::names() const {
  std::vector<std::string> all;
  for (const auto& [name, definition] : definitions_) {
    if (!name.starts_with(kFusedDomain)) all.push_back(name);
  }
  return all;
}

}  // namespace loadstone::vulkan
