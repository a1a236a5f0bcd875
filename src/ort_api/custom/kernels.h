// A client's operators, as kernels of the engine.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "loadstone/custom_operator.h"
#include "loadstone/log.h"
#include "loadstone/options.h"
#include "ort_api/arguments.h"
#include "ort_api/values.h"

namespace loadstone::ort_api {

// What a plug-in's provider gives its kernels.
class KernelProvider {
 public:
  virtual ~KernelProvider() = default;

  // The OrtEp.
  virtual const void* handle() const = 0;
  // Null if it has none for that memory.
  virtual Allocator* allocator_for(const MemoryInfo& memory) const = 0;
  virtual Allocator& default_allocator() const = 0;
};

// What a session's kernels need for as long as any of them lives.
struct KernelHost {
  std::vector<std::shared_ptr<void>> libraries;
  Logger logger;
  Settings configuration;
  SessionOptions engine;                     // For the built-in operators that they call.
  const KernelProvider* provider = nullptr;  // Null for custom operators, which run on the host.
};

struct KernelInfo {
  std::shared_ptr<const KernelHost> host;
  CustomNode node;
  std::vector<ValueHandle> constants;  // For each input. None unless it is constant.
};

struct KernelContext {
  const KernelInfo& info;
  const CustomCall& call;
  std::vector<ValueHandle> inputs;
  std::vector<ElementType> output_types;
  std::vector<ValueHandle> outputs;  // None until the kernel asks for one.
  // Only a plug-in's kernel has these.
  const FunctionRef<ValueHandle(size_t output, const Shape&)>* make_output = nullptr;
  Stream* stream = nullptr;
};

// Throws if the operator lacks a function that every one needs.
void require_complete(const CustomOp& op);

// Several operators may have the node's name. Its opset and the types of its inputs choose among them.
CustomKernel make_kernel(std::span<const CustomOp* const> overloads, const CustomNode& node,
                         std::shared_ptr<const KernelHost> host);

}  // namespace loadstone::ort_api
