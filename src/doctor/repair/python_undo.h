// What undoing a change must know of Python and pip. It goes by file names, which are all that the record has.
#pragma once

#include <string>
#include <vector>

namespace loadstone::doctor {

// Removes the bytecode that Python has cached for a source file that we added. Does nothing for other kinds of file.
void remove_bytecode_of(const std::string& path);

// Returns whether the path is metadata of a package among `changed`. Such metadata must not be restored, since it does
// not describe the package that pip has installed in the meantime.
bool describes_changed_package(const std::string& path, const std::vector<std::string>& changed);

}  // namespace loadstone::doctor
