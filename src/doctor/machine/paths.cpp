#include "doctor/machine/paths.h"

#include "base/platform/files.h"
#include "base/platform/process.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace loadstone::doctor {
namespace {

// The length of "/", "C:/" or "//server/share".
size_t top_length(std::string_view path) {
  if (path.starts_with("//") && platform::this_system() == platform::System::Windows) {
    const size_t share = path.find('/', 2);
    return std::min(share == path.npos ? share : path.find('/', share + 1), path.size());
  }
  return matches(path, "?:/*") ? 3 : path.starts_with('/') ? 1 : 0;
}

char32_t fold_letter(char32_t code) {
  const auto in = [code](char32_t first, char32_t last) { return code >= first && code <= last; };
  if (in('A', 'Z') || (in(0xC0, 0xDE) && code != 0xD7) || in(0x391, 0x3AB) || in(0x410, 0x42F)) return code + 0x20;
  if (in(0x400, 0x40F)) return code + 0x50;
  if (in(0x100, 0x12F) || in(0x132, 0x137) || in(0x14A, 0x177) || in(0x1E00, 0x1E95)) return code | 1;
  if (in(0x139, 0x148) || in(0x179, 0x17E)) return code + (code & 1);
  return code;
}

}  // namespace

std::string join_path(std::string_view folder, std::string_view name) {
  return std::string(folder).append(folder.ends_with('/') || name.empty() ? "" : "/").append(name);
}

std::string folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return std::string(path.substr(0, std::max(slash == path.npos ? 0 : slash, top_length(path))));
}

std::string base_name(std::string_view path) { return std::string(path.substr(path.find_last_of("/\\") + 1)); }

std::string last_name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

bool is_within(std::string_view path, std::string_view folder) {
  return !folder.empty() && path.starts_with(folder) &&
         (path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/');
}

std::string absolute_path(std::string_view text) {
  std::error_code error;
  const std::string path = platform::text_of_path(std::filesystem::absolute(platform::path_from_text(text), error));
  return platform::this_system() == platform::System::Windows ? normal_path(replace_all(path, "\\", "/")) : path;
}

std::string normal_path(std::string_view path) {
  const size_t top = top_length(path);
  std::vector<std::string> names;
  for (std::string& name : split(path.substr(top), "/")) {
    if (name == ".." && !names.empty()) names.pop_back();
    if (name != ".." && name != "." && !name.empty()) names.push_back(std::move(name));
  }
  return join_path(path.substr(0, top), join(names, "/"));
}

std::string fold_case(std::string_view name) {
  std::string folded;
  while (!name.empty()) {
    const Utf8Character character = decode_utf8(name);
    if (character.length == 0) {
      folded += name[0];
    } else {
      append_utf8(folded, fold_letter(character.code));
    }
    name.remove_prefix(std::max<size_t>(character.length, 1));
  }
  return folded;
}

bool is_temporary(std::string_view spelled) {
  return matches(replace_all(lower_case(spelled), "\\", "/"),
                 "*.tmp|*/appdata/local/temp/*|*/windows/temp/*|/tmp/*####*");
}

bool has_library_name(std::string_view name) {
  const std::string lower = lower_case(name);
  const size_t last_letter = lower.find_last_not_of("0123456789.");
  return matches(lower, "*.dll|*.pyd|*.node|*.dylib|*.jnilib") || lower.substr(0, last_letter + 1).ends_with(".so");
}

}  // namespace loadstone::doctor
