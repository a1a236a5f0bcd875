#include "ort_api/custom/kernels.h"

#include <list>
#include <mutex>

#include "base/strings.h"
#include "ort_api/api.h"
#include "ort_api/custom/declaration.h"
#include "ort_api/status.h"

namespace loadstone::ort_api {
namespace {

bool creates_with_status(const CustomOp& op) {
  return op.version >= CustomOp::kVersionWithStatus && op.create_kernel_or_fail != nullptr;
}

bool computes_with_status(const CustomOp& op) {
  return op.version >= CustomOp::kVersionWithStatus && op.compute_or_fail != nullptr;
}

// One operator that may serve a node, with its kernel once that is needed.
class Overload {
 public:
  Overload(const CustomOp& op, Declaration declaration) : op_(op), declaration_(std::move(declaration)) {}
  Overload(const Overload&) = delete;
  Overload& operator=(const Overload&) = delete;
  ~Overload() {
    if (kernel_ && op_.destroy_kernel != nullptr) notify_client(op_.destroy_kernel, *kernel_);
  }

  const Declaration& declaration() const { return declaration_; }

  void* kernel(const KernelInfo& info) {
    const std::lock_guard lock(mutex_);
    if (kernel_) return *kernel_;
    void* made = nullptr;
    if (creates_with_status(op_)) {
      throw_if_failed(call_client(op_.create_kernel_or_fail, &op_, main_api(), &info, &made));
    } else {
      made = call_client(op_.create_kernel, &op_, main_api(), &info);
    }
    return kernel_.emplace(made);
  }

  void compute(KernelContext& context) {
    if (computes_with_status(op_)) {
      throw_if_failed(call_client(op_.compute_or_fail, kernel(context.info), &context));
    } else {
      call_client(op_.compute, kernel(context.info), &context);
    }
  }

 private:
  const CustomOp& op_;
  Declaration declaration_;
  std::mutex mutex_;
  std::optional<void*> kernel_;  // An operator without state may make null.
};

[[noreturn]] void fail_to_fit(ErrorCode code, const std::vector<std::string>& objections) {
  fail(code, "the custom operator of that name {}.", join(objections, ", and another "));
}

class NodeKernel {
 public:
  NodeKernel(std::span<const CustomOp* const> ops, const CustomNode& node, std::shared_ptr<const KernelHost> host)
      : info_{std::move(host), node} {
    for (const CustomNode::Operand& input : node.inputs)
      info_.constants.push_back({input.constant ? *input.constant : Value()});
    std::vector<std::string> objections;
    for (const CustomOp* op : ops) {
      Declaration declaration(*op);
      const std::string objection = declaration.objection(node);
      if (objection.empty()) {
        overloads_.emplace_back(*op, std::move(declaration));
      } else {
        add_once(objections, objection);
      }
    }
    if (overloads_.empty()) fail_to_fit(ErrorCode::InvalidGraph, objections);
    // Where the choice is clear, a bad attribute is an error of loading.
    const auto is_typed = [](const CustomNode::Operand& input) {
      return input.info.name.empty() || input.info.type.element != ElementType::Undefined;
    };
    if (overloads_.size() == 1 || std::ranges::all_of(node.inputs, is_typed)) overloads_.front().kernel(info_);
  }

  void run(CustomCall& call) {
    const CustomNode& node = info_.node;
    KernelContext context = {info_, call};
    std::vector<ElementType> types;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const Value& input = context.inputs.emplace_back(ValueHandle{call.input(i)}).value;
      types.push_back(input.is_tensor() ? input.tensor().type() : ElementType::Undefined);
    }
    Overload& overload = choose(types);
    context.output_types = overload.declaration().output_types(node, types);
    context.outputs.resize(node.outputs.size());
    overload.compute(context);
    for (int i = 0; i < std::ssize(node.outputs); ++i) {
      if (!node.outputs[i].is_used) continue;
      if (context.outputs[i].value.is_none())
        fail(ErrorCode::Fail, "the custom operator did not make its output {}.", i);
      call.set_output(i, std::move(context.outputs[i].value));
    }
  }

 private:
  Overload& choose(std::span<const ElementType> types) {
    std::vector<std::string> objections;
    for (Overload& overload : overloads_) {
      const std::string objection = overload.declaration().objection(types);
      if (objection.empty()) return overload;
      add_once(objections, objection);
    }
    fail_to_fit(ErrorCode::InvalidArgument, objections);
  }

  KernelInfo info_;  // Kernels may keep a pointer to it, and its host keeps their code loaded.
  std::list<Overload> overloads_;
};

}  // namespace

void require_complete(const CustomOp& op) {
  const bool describes_itself = op.name != nullptr && op.input_count != nullptr && op.input_type != nullptr &&
                                op.output_count != nullptr && op.output_type != nullptr;
  if (!describes_itself) fail_argument("the custom operator lacks a function that gives its name, inputs or outputs.");
  if (op.create_kernel == nullptr && !creates_with_status(op)) fail_argument("the custom operator lacks CreateKernel.");
  if (op.compute == nullptr && !computes_with_status(op)) fail_argument("the custom operator lacks KernelCompute.");
}

CustomKernel make_kernel(std::span<const CustomOp* const> overloads, const CustomNode& node,
                         std::shared_ptr<const KernelHost> host) {
  return [kernel = std::make_shared<NodeKernel>(overloads, node, std::move(host))](CustomCall& call) {
    kernel->run(call);
  };
}

}  // namespace loadstone::ort_api
