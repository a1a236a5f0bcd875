#include "cuda/driver/modules.h"

#include <array>

#include "base/format.h"
#include "cuda/ptx.h"

namespace loadstone::cuda {

FunctionHandle Modules::function_for(const gpu::Launch& launch) {
  const std::lock_guard lock(mutex_);
  FunctionHandle& function = functions_[{launch.shader, launch.constants, launch.formats}];
  if (function == nullptr) function = compile(launch);
  return function;
}

FunctionHandle Modules::compile(const gpu::Launch& launch) const {
  const Context::Scope scope(context_);
  const Ptx ptx = ptx_for(launch, capability_);
  std::array<char, 512> log{};
  std::array options = {JitOption::ErrorLog, JitOption::ErrorLogBytes};
  std::array<void*, 2> values = {log.data(), pointer_from(log.size() - 1)};
  ModuleHandle module = nullptr;
  const Result result =
      context_.cu().cuModuleLoadDataEx(&module, ptx.text.c_str(), options.size(), options.data(), values.data());
  context_.check(result, message("compiling the kernel {}{}", ptx.entry,
                                 log[0] != 0 ? message(" ({})", printable(log.data())) : ""));
  FunctionHandle function = nullptr;
  context_.check(context_.cu().cuModuleGetFunction(&function, module, ptx.entry.c_str()), "finding a kernel");
  return function;
}

}  // namespace loadstone::cuda
