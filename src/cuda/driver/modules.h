#pragma once

#include <map>

#include "cuda/driver/context.h"
#include "gpu/launches.h"

namespace loadstone::cuda {

// One module for each shader and list of constants, made at first use and never unloaded. The driver keeps what it
// compiles on disk. Safe to call from several threads.
class Modules {
 public:
  // `capability` is like 86.
  Modules(const Context& context, int capability) : context_(context), capability_(capability) {}

  FunctionHandle function_for(const gpu::Launch& launch);

 private:
  using Key = std::tuple<std::string_view, std::vector<int32_t>, int32_t>;

  FunctionHandle compile(const gpu::Launch& launch) const;

  const Context& context_;
  int capability_;
  std::mutex mutex_;
  std::map<Key, FunctionHandle> functions_;
};

}  // namespace loadstone::cuda
