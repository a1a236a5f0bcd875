#include "vulkan/driver/spirv.h"

#include "base/format.h"

namespace loadstone::vulkan {
namespace {

struct ShaderCode {
  std::string_view name;
  Spirv variant;
};

#include "shader_table.inc"

}  // namespace

const Spirv& spirv_of(std::string_view shader, gpu::Paths paths) {
  const Spirv* found = nullptr;
  for (const auto& [name, variant] : kShaders) {
    if (name == shader && (found == nullptr || (found->needs & ~paths) != 0)) found = &variant;
  }
  if (found == nullptr) fail(ErrorCode::ProviderFail, "this build has no shader named {}.", shader);
  return *found;
}

}  // namespace loadstone::vulkan
