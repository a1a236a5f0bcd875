// What a custom operator may ask for while it runs.

#include "loadstone/device.h"
#include "ort_api/custom/kernels.h"
#include "ort_api/memory.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

// Null for an output that the node does not have, as in ORT.
ValueHandle* output_of(KernelContext& context, size_t index, Shape shape) {
  if (index >= context.outputs.size()) return nullptr;
  if (context.make_output != nullptr && context.info.node.outputs[index].info.name.empty()) return nullptr;
  Value& output = context.outputs[index].value;
  if (output.is_none()) {
    if (context.output_types[index] == ElementType::Undefined)
      fail_graph("neither the custom operator nor the model gives the type of output {}.", index);
    context.outputs[index] = context.make_output != nullptr
                                 ? (*context.make_output)(index, shape)
                                 : ValueHandle{Tensor(context.output_types[index], std::move(shape))};
  } else if (output.tensor().shape() != shape) {
    fail_argument("output {} is already {}, and cannot get the shape {}.", index, output, shape);
  }
  return &context.outputs[index];
}

Allocator& allocator_in(const KernelContext& context, const MemoryInfo& memory) {
  const KernelProvider* provider = context.info.host->provider;
  if (Allocator* own = provider != nullptr ? provider->allocator_for(memory) : nullptr) return *own;
  require_host_memory(memory);
  return host_allocator();
}

}  // namespace

void add_kernel_context_functions(Table& table) {
  table.add<Slot::KernelContext_GetInputCount>([](const KernelContext& context) { return context.inputs.size(); });
  table.add<Slot::KernelContext_GetOutputCount>([](const KernelContext& context) { return context.outputs.size(); });
  table.add<Slot::KernelContext_GetInput>([](const KernelContext& context, size_t index) {
    return index < context.inputs.size() && !context.inputs[index].value.is_none() ? &context.inputs[index] : nullptr;
  });
  table.add<Slot::KernelContext_GetOutput>([](KernelContext& context, size_t index, const int64_t* sizes, size_t rank) {
    return output_of(context, index, shape_of(sizes, rank));
  });
  table.add<Slot::KernelContext_GetPreallocatedOutput>([](const KernelContext& context, size_t index) -> ValueHandle* {
    check_index(index, context.outputs.size(), "outputs");
    return nullptr;
  });
  table.add<Slot::KernelContext_ParallelFor>(
      [](const KernelContext& context, LoopBody body, size_t count, size_t, void* state) {
        if (body == nullptr) fail_argument("a parallel loop needs a function.");
        context.call.for_each(static_cast<int64_t>(count),
                              [&](int64_t index) { call_client(body, state, static_cast<size_t>(index)); });
      });
  table.add<Slot::KernelContext_GetLogger>([](const KernelContext& context) { return &context.info.host->logger; });
  table.add<Slot::KernelContext_GetAllocator>(
      [](const KernelContext& context, const MemoryInfo& memory) { return &allocator_in(context, memory); });
  // The operator frees it with that allocator.
  table.add<Slot::KernelContext_GetScratchBuffer>(
      [](const KernelContext& context, const MemoryInfo& memory, size_t bytes) {
        Allocator& allocator = allocator_in(context, memory);
        return bytes > 0 ? allocate_from(allocator, bytes) : nullptr;
      });
  table.add<Slot::KernelContext_GetGPUComputeStream>(
      [](const KernelContext& context) { return context.stream != nullptr ? context.stream->handle() : nullptr; });
  table.add<Slot::KernelContext_GetSyncStream>([](const KernelContext& context) { return context.stream; });
  // Only ONNX Runtime's own GPU providers have resources.
  table.add<Slot::KernelContext_GetResource>([](const KernelContext&, int, int) -> void* { return nullptr; });
}

}  // namespace loadstone::ort_api
