// The kernels that the toy plug-in registers.
#pragma once

#include "program.h"

namespace toy {

struct Kernel : OrtKernelImpl {
  explicit Kernel(Ort::ConstKernelInfo info) : OrtKernelImpl{ORT_API_VERSION} {
    trace(" ", info.GetNodeName(), info.GetOperatorType(), info.GetOperatorSinceVersion());
    program = {joined(info.GetOperatorType(), "y a", info.GetInputCount() > 1 ? "b" : "a"), {"a", "b"}, {"y"}};
    set(Compute, [](auto* self, auto* context) {
      return answer("Compute", [&] { static_cast<Kernel*>(self)->program.run(Ort::KernelContext(context)); });
    });
    set(Release, [](auto* self) {
      trace("ReleaseKernel");
      delete static_cast<Kernel*>(self);
    });
  }

  Program program;
};

// ONNX Runtime copies between nodes through these, as Loadstone does through CopyTensors. So they trace alike.
struct CopyKernel : OrtKernelImpl {
  CopyKernel() : OrtKernelImpl{ORT_API_VERSION} {
    set(Compute, [](auto*, auto* given) {
      return answer("CopyTensors", [&] {
        const Ort::KernelContext context(given);
        const Ort::ConstValue input = context.GetInput(0);
        copy(input, context.GetOutput(0, input.GetTensorTypeAndShapeInfo().GetShape()), context.GetGPUComputeStream());
      });
    });
    set(Release, [](auto* self) { delete static_cast<CopyKernel*>(self); });
  }
};

inline void add_copy_kernels(Ort::KernelRegistry& registry) {
  const auto create = [](void*, const OrtKernelInfo*, OrtKernelImpl** made) -> OrtStatus* {
    *made = new CopyKernel;
    return nullptr;
  };
  Ort::KernelDefBuilder from_host, to_host;
  from_host.SetOperatorType("MemcpyFromHost").SetInputMemType(0, OrtMemTypeCPUInput);
  to_host.SetOperatorType("MemcpyToHost").SetOutputMemType(0, OrtMemTypeCPUOutput);
  for (Ort::KernelDefBuilder* builder : {&from_host, &to_host}) {
    builder->SetDomain("").SetSinceVersion(1, 1).SetExecutionProvider(provider_name());
    Ort::ThrowOnError(registry.AddKernel(builder->Build(), create, nullptr));
  }
}

inline Ort::KernelRegistry make_registry() {
  Ort::KernelRegistry registry;
  if (is("device")) add_copy_kernels(registry);
  if (!is("kernels")) return registry;
  const OrtDataType* floats = nullptr;
  Ort::ThrowOnError(Ort::GetEpApi().GetTensorDataType(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &floats));
  const auto create = [](void*, const OrtKernelInfo* info, OrtKernelImpl** made) {
    return answer("CreateKernel", [&] { *made = new Kernel(Ort::ConstKernelInfo(info)); });
  };
  for (const char* type : {"Add", "Mul", "Neg"}) {
    Ort::KernelDefBuilder builder;
    builder.SetOperatorType(type).SetDomain("").SetSinceVersion(13, 14).SetExecutionProvider(provider_name());
    Ort::ThrowOnError(registry.AddKernel(builder.AddTypeConstraint("T", floats).Build(), create, nullptr));
  }
  return registry;
}

}  // namespace toy
