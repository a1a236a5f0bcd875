#include "cuda/ptx.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/deflate.h"
#include "base/format.h"
#include "gpu/shaders/interface.h"

namespace loadstone::cuda {
namespace {

// A shader as it was compiled for one list of values of its SIZE constants.
struct PtxFile {
  std::string_view shader;
  int capability;  // The least that it serves. Of a shader's files, those for later GPUs come first.
  std::span<const int32_t> sizes;
  std::string_view entry;
  std::span<const unsigned char> deflated;
  size_t bytes;
};

#include "ptx_table.inc"

constexpr size_t kFirstSizeId = 3;

const PtxFile& file_for(const gpu::Launch& launch, int capability) {
  for (const PtxFile& file : kPtxFiles) {
    if (file.shader != launch.shader || file.capability > capability) continue;
    if (file.sizes.empty()) return file;
    if (std::ranges::equal(file.sizes, std::span(launch.constants).subspan(kFirstSizeId, file.sizes.size())))
      return file;
  }
  fail(ErrorCode::Fail, "the shader {} has not been compiled to PTX for these sizes.", launch.shader);
}

// A constant stands in the text as "/*constant ID=*/DEFAULT;".
std::string with_constants(std::string_view text, const gpu::Launch& launch) {
  constexpr std::string_view kMark = "/*constant ";
  std::string patched;
  patched.reserve(text.size());
  for (size_t mark = text.find(kMark); mark != text.npos; mark = text.find(kMark)) {
    size_t id = 0;
    std::from_chars(text.data() + mark + kMark.size(), text.data() + text.size(), id);
    const size_t value = text.find("*/", mark) + 2;
    patched += text.substr(0, value);
    text.remove_prefix(value);
    if (id != gpu::shader::kFormatsId && id >= launch.constants.size()) continue;
    patched += message("{}", id == gpu::shader::kFormatsId ? launch.formats : launch.constants[id]);
    text.remove_prefix(text.find(';'));
  }
  return patched += text;
}

}  // namespace

bool has_ptx() { return !kPtxFiles.empty(); }

Ptx ptx_for(const gpu::Launch& launch, int capability) {
  const PtxFile& file = file_for(launch, capability);
  std::string text(file.bytes, ' ');
  if (!inflate_into(std::as_bytes(file.deflated), std::as_writable_bytes(std::span(text))))
    fail(ErrorCode::Fail, "the kernel {} is damaged. Install Loadstone again.", file.entry);
  return {std::string(file.entry), with_constants(text, launch)};
}

}  // namespace loadstone::cuda
