#include "doctor/binary/markup.h"

#include "base/strings.h"
#include "base/utf8.h"

namespace loadstone::doctor {

std::string Tag::attribute(std::string_view wanted) const {
  std::string_view rest = attributes;
  while (true) {
    const size_t open = rest.find_first_of("\"'");
    const size_t close = open == rest.npos ? open : rest.find(rest[open], open + 1);
    if (close == rest.npos) return "";
    if (lower_case(trim(rest.substr(0, open), " \t\r\n=")) == wanted) {
      return std::string(rest.substr(open + 1, close - open - 1));
    }
    rest.remove_prefix(close + 1);
  }
}

std::vector<Tag> tags_in(std::string_view bytes) {
  const std::string text = decode_text(bytes);
  std::vector<Tag> tags;
  std::vector<std::string> open{""};
  for (size_t start = text.find('<'); start != text.npos;) {
    const size_t end = text.compare(start, 4, "<!--") == 0 ? text.find("-->", start) : text.find('>', start);
    if (end == text.npos) break;
    const std::string_view inside = std::string_view(text).substr(start + 1, end - start - 1);
    start = text.find('<', end);
    if (inside.starts_with('/') && open.size() > 1) open.pop_back();
    if (inside.empty() || !is_letter(inside[0])) continue;
    const std::string_view name = inside.substr(0, inside.find_first_of(" \t\r\n/"));
    tags.push_back(
        {lower_case(name.substr(name.find(':') + 1, 64)), open.back(), std::string(inside.substr(name.size()))});
    if (!inside.ends_with('/')) open.push_back(tags.back().name);
  }
  return tags;
}

std::vector<std::string> assemblies_needed_by(std::string_view manifest) {
  std::vector<std::string> names;
  bool optional = false;
  for (const Tag& tag : tags_in(manifest)) {
    if (tag.name == "dependency") optional = tag.attribute("optional") == "yes";
    if (tag.name == "assemblyidentity" && tag.parent == "dependentassembly" && !optional && names.size() < 256) {
      if (const std::string name = tag.attribute("name"); !name.empty()) add_once(names, name);
    }
  }
  return names;
}

}  // namespace loadstone::doctor
