// What was changed in an application, stored beside it so that it can be put back. See docs/doctor-reference.md.
#pragma once

#include <string>
#include <vector>

namespace loadstone::doctor {

// One file. Any part of it may not have happened yet, or may have been undone already.
struct Change {
  std::string path;
  std::string aside;   // Where the original goes. Empty if there is none.
  std::string sha256;  // Of the file that takes its place, in hexadecimal. Empty if none does.
};

struct UndoRecord {
  std::vector<Change> changes;       // Oldest first.
  std::vector<std::string> folders;  // Those that had to be made, outermost first.
};

std::string undo_record_path(const std::string& folder);

// Empty if the folder has none. Throws if it is damaged or of a later format.
UndoRecord read_undo_record(const std::string& folder);

// It is on the disk when this returns. An empty record is removed instead.
void write_undo_record(const std::string& folder, const UndoRecord& record);

}  // namespace loadstone::doctor
