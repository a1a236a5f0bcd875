// What undoing a change must know of Python and pip. It goes by file names, which are all that the record has.
#pragma once

#include <string>
#include <vector>

namespace loadstone::doctor {

inline bool is_bytecode(const std::string& path) { return path.ends_with(".pyc"); }

// Removes the bytecode that Python has cached for a source file of ours. Does nothing for other kinds of file.
void remove_bytecode_of(const std::string& path);

// Whether it is the folder of ONNX Runtime's package, or lies in that.
bool is_in_ort_package(const std::string& path);

// Returns whether the path is metadata or bytecode of a package among `changed`. That must not be restored, since it
// is not that of the package which pip has installed in the meantime.
bool belongs_to_changed_package(const std::string& path, const std::vector<std::string>& changed);

}  // namespace loadstone::doctor
