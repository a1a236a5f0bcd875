#include "cli/output_files.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/format.h"
#include "base/platform/file_batch.h"
#include "base/platform/path_text.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/json_values.h"

namespace loadstone::cli {
namespace {

bool is_windows_device_name(std::string_view stem) {
  const std::string name = lower_case(stem.substr(0, stem.find('.')));
  const bool numbered =
      name.size() == 4 && (name.starts_with("com") || name.starts_with("lpt")) && name[3] >= '0' && name[3] <= '9';
  return numbered || name == "con" || name == "prn" || name == "aux" || name == "nul";
}

// An output's name comes from the model, and may be anything. The result is a plain file name on every system, and
// differs from those in `taken` even where case is ignored.
std::string file_stem_for(std::string_view name, std::set<std::string>& taken) {
  constexpr size_t kLongest = 100;
  std::string stem;
  while (!name.empty() && stem.size() < kLongest) {
    const std::string_view character = name.substr(0, std::max<size_t>(decode_utf8(name).length, 1));
    const bool unsafe = printable(character) != character ||
                        character.find_first_of(stem.empty() ? "/\\:*?\"<>| .-" : "/\\:*?\"<>|") == 0;
    stem += unsafe ? "_" : character;
    name.remove_prefix(character.size());
  }
  if (stem.empty() || is_windows_device_name(stem)) stem.insert(0, "_");
  std::string unique = stem;
  for (int copy = 2; !taken.insert(lower_case(unique)).second; ++copy) unique = message("{}_{}", stem, copy);
  return unique;
}

}  // namespace

std::vector<std::string> save_outputs(const std::vector<NamedValue>& outputs, const std::string& folder,
                                      std::string_view format) {
  const std::filesystem::path root = platform::path_from_text(folder);
  std::error_code error;
  std::filesystem::create_directories(platform::system_path(root), error);
  if (error) throw UsageError(message("{}: the folder cannot be made: {}.", printable(folder), error.message()));

  const std::filesystem::path archive = root / "outputs.npz";
  std::vector<NamedTensor> archived;
  std::set<std::string> taken;
  std::vector<std::string> paths;
  try {
    platform::FileBatch batch;
    for (const auto& [name, value] : outputs) {
      const std::string_view extension = !value.is_tensor() ? "json" : numpy_has(value.tensor().type()) ? format : "pb";
      const std::string stem = file_stem_for(name, taken);
      const std::filesystem::path path =
          extension == "npz" ? archive : root / platform::path_from_text(message("{}.{}", stem, extension));
      paths.push_back(platform::text_of_path(path));
      if (extension == "json") {
        batch.add(path, json_text(json_from_value(value)) + "\n");
      } else if (extension == "npz") {
        archived.push_back({stem, value.tensor()});
      } else {
        batch.add(path, encode_tensors(path, std::vector<NamedTensor>{{name, value.tensor()}}));
      }
    }
    if (!archived.empty()) batch.add(archive, encode_tensors(archive, archived));
    batch.commit();
  } catch (const Error& failure) {
    throw UsageError(failure.what());
  }
  return paths;
}

}  // namespace loadstone::cli
