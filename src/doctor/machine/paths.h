// Doctor holds every path as this computer opens it: absolute, in UTF-8, with forward slashes.
// Only Disk knows how the machine under examination spells it.
#pragma once

#include <string>
#include <string_view>

namespace loadstone::doctor {

std::string join_path(std::string_view folder, std::string_view name);

// The folder of "/" or "C:/" is itself.
std::string folder_of(std::string_view path);

// Returns the last name in a path. Both kinds of slash are separators, so it takes any system's paths.
std::string base_name(std::string_view path);

// Returns the last name in a path on this computer, where a backslash may be part of a name.
std::string last_name(std::string_view path);

// Returns whether `path` is the folder or lies below it. An empty folder contains nothing.
bool is_within(std::string_view path, std::string_view folder);

// A path that the user gave for this computer, made absolute.
std::string absolute_path(std::string_view text);

// Takes out "." and "..", without regard to links.
std::string normal_path(std::string_view path);

// Folds letter case, so that names which Windows treats as equal become equal. Covers Latin, Greek and Cyrillic
// letters.
std::string fold_case(std::string_view name);

// Whether a path, as any system spells it, is where programs unpack files that they delete again.
bool is_temporary(std::string_view spelled);

// Whether a file of this name may be a library.
bool has_library_name(std::string_view name);

}  // namespace loadstone::doctor
