#include "doctor/repair/python_undo.h"

#include "base/platform/files.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {

void remove_bytecode_of(const std::string& path) {
  namespace fs = std::filesystem;
  if (!path.ends_with(".py")) return;
  const fs::path cache = platform::system_path_from_text(join_path(folder_of(path), "__pycache__"));
  const std::string start = last_name(path.substr(0, path.size() - 2));
  std::error_code absent;
  bool removed = false;
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(cache, absent), {})) {
    const std::string name = platform::text_of_path(file.filename());
    if (!name.starts_with(start) || !is_bytecode(name)) continue;
    removed = fs::remove(platform::system_path(file)) || removed;
  }
  if (removed && fs::is_empty(cache)) fs::remove(cache);
}

bool is_in_ort_package(const std::string& path) { return matches(path + "/", "*-packages/onnxruntime/*"); }

bool belongs_to_changed_package(const std::string& path, const std::vector<std::string>& changed) {
  return (path.ends_with(".dist-info") || (is_in_ort_package(path) && is_bytecode(path))) &&
         std::ranges::any_of(changed, is_in_ort_package);
}

}  // namespace loadstone::doctor
