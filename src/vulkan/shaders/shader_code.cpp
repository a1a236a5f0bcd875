#include "vulkan/shaders/shader_code.h"

namespace loadstone::vulkan {
namespace {

constexpr uint32_t kGatherCode[] = {
#include "gather.spirv"
};
constexpr uint32_t kMapCode[] = {
#include "map.spirv"
};
constexpr uint32_t kQueryAttentionCode[] = {
#include "query_attention.spirv"
};
constexpr uint32_t kReduceCode[] = {
#include "reduce.spirv"
};
constexpr uint32_t kResampleCode[] = {
#include "resample.spirv"
};
constexpr uint32_t kRotaryCode[] = {
#include "rotary.spirv"
};
constexpr uint32_t kRowProductCode[] = {
#include "row_product.spirv"
};
constexpr uint32_t kRowsCode[] = {
#include "rows.spirv"
};
constexpr uint32_t kSlideCode[] = {
#include "slide.spirv"
};
constexpr uint32_t kTiledAttentionCode[] = {
#include "tiled_attention.spirv"
};
constexpr uint32_t kTiledProductCode[] = {
#include "tiled_product.spirv"
};

}  // namespace

std::span<const uint32_t> code_of(Shader shader) {
  switch (shader) {
    case Shader::Gather: return kGatherCode;
    case Shader::Map: return kMapCode;
    case Shader::QueryAttention: return kQueryAttentionCode;
    case Shader::Reduce: return kReduceCode;
    case Shader::Resample: return kResampleCode;
    case Shader::Rotary: return kRotaryCode;
    case Shader::RowProduct: return kRowProductCode;
    case Shader::Rows: return kRowsCode;
    case Shader::Slide: return kSlideCode;
    case Shader::TiledAttention: return kTiledAttentionCode;
    case Shader::TiledProduct: break;
  }
  return kTiledProductCode;
}

}  // namespace loadstone::vulkan
