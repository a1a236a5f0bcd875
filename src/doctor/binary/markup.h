// Just enough of XML for manifests: tags and their attributes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace loadstone::doctor {

struct Tag {
  std::string name;    // In lower case, without its namespace.
  std::string parent;  // The enclosing tag's name, in the same form.
  std::string attributes;

  // Returns the attribute's value, or an empty string if the tag lacks it. `wanted` must be in lower case.
  std::string attribute(std::string_view wanted) const;
};

// The opening tags, in order. Comments are left out.
std::vector<Tag> tags_in(std::string_view bytes);

// The side-by-side assemblies that a manifest cannot do without.
std::vector<std::string> assemblies_needed_by(std::string_view manifest);

}  // namespace loadstone::doctor
