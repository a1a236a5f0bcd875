#include "ort_api/saved_model.h"

#include <algorithm>

#include "base/format.h"
#include "base/platform/files.h"

namespace loadstone::ort_api {
namespace {

namespace fs = std::filesystem;

void write_bytes(const fs::path& path, std::span<const std::byte> bytes) {
  platform::write_file(path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

bool are_one_file(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  return fs::equivalent(platform::system_path(a), platform::system_path(b), absent);
}

void save_data(std::span<const std::byte> bytes, const fs::path& target) {
  if (!fs::exists(platform::system_path(target))) {
    if (target.has_parent_path()) fs::create_directories(platform::system_path(target.parent_path()));
    write_bytes(target, bytes);
  } else if (!std::ranges::equal(platform::open_file(target).bytes, bytes)) {
    fail(
        ErrorCode::Fail,
        "the saved model needs its external data at {}, where another file is. Remove that, or save in another folder.",
        in_quotes(platform::text_of_path(target)));
  }
}

}  // namespace

void save_model(const ModelSource& source, const ModelOverrides& overrides, const ModelMetadata& metadata,
                const fs::path& path) {
  if (!source.bytes && are_one_file(source.file, path)) return;
  const auto beside_saved = [&](const std::string& name) {
    const fs::path relative = platform::path_from_text(name).lexically_normal();
    if (relative.has_root_path() || relative.empty() || *relative.begin() == "..")
      fail_argument("the external data {} cannot be saved beside the model.", in_quotes(name));
    return path.parent_path() / relative;
  };
  for (const std::string& name : metadata.external_files) {
    const fs::path original =
        (source.bytes ? overrides.external_folder : source.file.parent_path()) / platform::path_from_text(name);
    if (overrides.external_files.contains(name) || are_one_file(original, beside_saved(name))) continue;
    save_data(platform::open_file(original).bytes, beside_saved(name));
  }
  for (const auto& [name, bytes] : overrides.external_files) save_data(bytes, beside_saved(name));
  write_bytes(path, source.bytes ? *source.bytes : platform::open_file(source.file).bytes);
}

}  // namespace loadstone::ort_api
