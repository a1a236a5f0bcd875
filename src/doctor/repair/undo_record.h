// What was changed in an application, stored beside it so that it can be put back. See docs/doctor-reference.md.
#pragma once

#include <string>
#include <vector>

namespace loadstone::doctor {

// The change to one file. After a crash, any part of it may not have happened yet, or may have been undone already.
struct Change {
  std::string path;
  std::string aside;   // The backup path of the original. It is empty if there was no original.
  std::string sha256;  // The new file's digest in hexadecimal. It is empty if no file was added.
};

struct UndoRecord {
  std::vector<Change> changes;       // Oldest first.
  std::vector<std::string> folders;  // The folders that were created, outermost first.
};

std::string undo_record_path(const std::string& folder);

// Returns an empty record if the folder has none. Throws if the record is damaged or of a later format.
UndoRecord read_undo_record(const std::string& folder);

// Writes the record and flushes it to the disk. If the record is empty, its file is removed instead.
void write_undo_record(const std::string& folder, const UndoRecord& record);

}  // namespace loadstone::doctor
