#include "vulkan/driver/spirv.h"

#include "base/format.h"

namespace loadstone::vulkan {
namespace {

struct ShaderCode {
  std::string_view name;
  std::span<const uint32_t> words;
};

#include "shader_table.inc"

}  // namespace

std::span<const uint32_t> spirv_of(std::string_view shader) {
  for (const auto& [name, words] : kShaders) {
    if (name == shader) return words;
  }
  fail(ErrorCode::ProviderFail, "this build has no shader named {}.", shader);
}

}  // namespace loadstone::vulkan
