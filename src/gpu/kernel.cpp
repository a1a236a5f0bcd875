#include "gpu/kernel.h"

#include <cstring>

#include "base/arithmetic.h"
#include "gpu/shaders/interface.h"

namespace loadstone::gpu {
namespace {

uint32_t bits_at(std::initializer_list<int> indices) {
  uint32_t bits = 0;
  for (const int index : indices) bits |= 1U << index;
  return bits;
}

void require_bindable(int64_t bytes, const Gpu& gpu) {
  const auto limit = static_cast<int64_t>(gpu.limits().largest_binding);
  if (bytes <= limit) return;
  fail(ErrorCode::ProviderFail, "it needs a buffer of {}, but {} allows {}. Use smaller inputs, or the CPU.",
       describe_bytes(bytes), gpu.name(), describe_bytes(limit));
}

}  // namespace

int32_t storage_format_of(ElementType type) {
  switch (type) {
    case ElementType::Float16: return shader::kFloat16;
    case ElementType::Bfloat16: return shader::kBfloat16;
    case ElementType::Bool:
    case ElementType::Uint8: return shader::kByte;
    case ElementType::Int8: return shader::kSignedByte;
    case ElementType::Int32: return shader::kInt32;
    case ElementType::Int64: return shader::kInt64;
    default: return shader::kWord;
  }
}

int narrow(int64_t number) {
  if (!std::in_range<int32_t>(number))
    fail(ErrorCode::ProviderFail, "the size {} is too large for the GPU's 32-bit indices. Use the CPU.", number);
  return static_cast<int>(number);
}

Memory memory_of_weight(const Tensor& weight) {
  return {.weight = weight.storage().buffer,
          .offset = weight.storage().offset,
          .bytes = round_up(std::max<size_t>(weight.byte_size(), 1), kBufferAlignment),
          .type = weight.type()};
}

Memory KernelContext::memory_of(int buffer) const {
  require_bindable(static_cast<int64_t>(plan_.buffer(buffer).bytes), gpu_);
  return {.buffer = buffer, .bytes = plan_.buffer(buffer).bytes, .type = plan_.buffer(buffer).type};
}

Memory KernelContext::input_memory(int index) {
  if (!has_input(index)) return Memory::kNothing;
  if (weights_[index].storage().device != nullptr) return memory_of_weight(weights_[index]);
  return memory_of(plan_.buffer_of(step_.inputs[index]));
}

Memory KernelContext::output_memory(int index) { return memory_of(plan_.buffer_of(step_.outputs[index])); }

Memory KernelContext::scratch(int64_t elements, ElementType type) {
  const int64_t bytes = checked_multiply(elements, bits_of(type) / 8);
  require_bindable(bytes, gpu_);
  return memory_of(plan_.add_scratch(static_cast<size_t>(bytes), type));
}

Memory KernelContext::table(std::span<const std::byte> bytes) {
  require_bindable(std::ssize(bytes), gpu_);
  const Memory memory = {.offset = list_.constants.size(), .bytes = round_up(bytes.size(), kBufferAlignment)};
  list_.constants.resize(memory.offset + memory.bytes);
  std::memcpy(&list_.constants[memory.offset], bytes.data(), bytes.size());
  return memory;
}

Memory KernelContext::run_table(int64_t count, RunTable::Fill fill) {
  const Memory memory =
      table(std::vector<std::byte>(static_cast<size_t>(std::max<int64_t>(count, 1)) * sizeof(int32_t)));
  list_.run_tables.push_back({step_number_, memory.offset, static_cast<size_t>(count), std::move(fill)});
  return memory;
}

int KernelContext::add_check(std::string_view before, std::string after) {
  list_.checks.push_back({message("{}: {}", step_.label.description, before), std::move(after)});
  return narrow(std::ssize(list_.checks));
}

void KernelContext::add_launch(Launch launch, std::span<const Memory> writes, std::span<const Memory> reads,
                               int64_t cost) {
  if (narrow(launch.groups) == 0) return;
  if (writes.size() + reads.size() > shader::kMostBuffers)
    fail(ErrorCode::Fail, "the shader {} has over {} buffers.", launch.shader, shader::kMostBuffers);
  launch.bindings = {gpu_.has_addresses() ? Memory::kNothing : table(launch.parameters)};
  launch.writes = writes.size();
  launch.paths = capabilities_.paths & kBasicPaths;
  launch.group_cost = cost / launch.groups + 1;
  for (const std::span<const Memory> some : {writes, reads}) {
    for (const Memory& memory : some) {
      launch.formats |= storage_format_of(memory.type) << shader::kFormatBits * (launch.bindings.size() - 1);
      launch.bindings.push_back(memory);
    }
  }
  list_.launches.push_back(std::move(launch));
}

Tensor LoadContext::take(int input, const std::string& format, FunctionRef<Tensor()> make) {
  Tensor& shared =
      node.constant_input(input)->packed_form(message("on {}: {}", static_cast<const void*>(&memory), format));
  if (shared.type() == ElementType::Undefined) shared = memory.upload_weight(make());
  if (input < 32) taken_inputs |= 1U << input;
  return shared;
}

KernelDefinition& KernelDefinition::multiplies(std::initializer_list<int> inputs) {
  claim.is_heavy = true;
  claim.factor_inputs = bits_at(inputs);
  return *this;
}

KernelDefinition& KernelDefinition::with_role(Claim::Role role) {
  claim.role = role;
  return *this;
}

KernelDefinition& KernelDefinition::reads_in_each_run(std::initializer_list<int> inputs) {
  claim.host_inputs = claim.per_run_inputs = bits_at(inputs);
  return *this;
}

KernelDefinition& KernelDefinition::also_for(TypeSet more) { return only_for(types | more); }

KernelDefinition& KernelDefinition::only_for(TypeSet allowed) {
  types = allowed;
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

KernelDefinition& KernelDefinition::unless(Refusal reason) {
  refusal = std::move(reason);
  return *this;
}

KernelSet::KernelSet() {
  const auto add_family = [&](void (*add_kernels)(KernelSet&), std::string_view cases, Paths paths = 0) {
    add_kernels(*this);
    for (auto& [name, definition] : definitions_) {
      if (!definition.cases.empty()) continue;
      definition.cases = cases;
      definition.paths = paths;
    }
  };
  constexpr Paths kProducts = kHalfProducts | kBfloatProducts | kFloatPaths;
  add_family(add_attention_kernels, "append|map|query_attention|rotary|tiled_attention", kHalfAttention);
  add_family(add_convolution_kernels, "map|row_product|sum_parts|tiled_product|window", kProducts);
  add_family(add_elementwise_kernels, "integer_map|map");
  add_family(add_indexing_kernels, "gather|integer_map|locate|map|merge|scatter");
  add_family(add_low_bit_kernel, "row_product for codes|sum_parts|tiled_product for codes",
             kHalfCodeProducts | kHalfCodeRowProducts | kFloatPaths);
  add_family(add_matmul_kernels, "map|row_product|sum_parts|tiled_product", kProducts | kHalfRowProducts);
  add_family(add_movement_kernels, "integer_map|map");
  add_family(add_norm_kernels, "map|norm_factors|reduce|rows|rows for norms");
  add_family(add_ordering_kernels, "exact_reduce|gather|locate|merge|scan");
  add_family(add_quantized_kernels, "exact_reduce|integer_map|integer_product|map|reduce", kByteProducts);
  add_family(add_recurrent_kernels, "map|recurrent|row_product|sum_parts|tiled_product");
  add_family(add_reduction_kernels, "exact_reduce|map|reduce");
  add_family(add_sampling_kernels, "grid_sample|map|resample");
  add_family(add_stft_kernel, "row_product|sum_parts|tiled_product");
}

KernelDefinition& KernelSet::add(std::string_view name, std::function<Kernel(LoadContext&)> load) {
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
    if (name == "loadstone.MultiHeadAttention")
      all.emplace_back("com.microsoft.MultiHeadAttention");  // It becomes that.
  }
  return all;
}

}  // namespace loadstone::gpu
