// What undoing a change must know of Python and pip. It goes by file names, which are all that the record has.
#pragma once

#include <string>
#include <vector>

namespace loadstone::doctor {

// What Python has compiled from a file that we added goes with it. Does nothing for another kind of file.
void remove_bytecode_of(const std::string& path);

// Whether the path is metadata of a package that is among `changed`. It must not come back to describe the one that
// pip has put there since.
bool describes_changed_package(const std::string& path, const std::vector<std::string>& changed);

}  // namespace loadstone::doctor
