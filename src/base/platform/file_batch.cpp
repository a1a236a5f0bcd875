#include "base/platform/file_batch.h"

#include <atomic>

#include "base/format.h"
#include "base/platform/links.h"
#include "base/platform/path_text.h"
#include "base/platform/process.h"
#include "base/platform/write_in_place.h"

namespace loadstone::platform {
namespace {

namespace fs = std::filesystem;

// Short, since the file's own name may be as long as a name can be, and different for each thread that writes.
fs::path draft_beside(const fs::path& file) {
  static constinit std::atomic<uint32_t> drafts = 0;
  return system_path(file.parent_path() / message(".loadstone-{}-{}.part", process_number(), drafts++));
}

void require_written(const fs::path& path, const std::error_code& error) {
  if (error)
    fail(ErrorCode::Fail, "{}: the file cannot be written: {}.", printable(text_of_path(path)), error.message());
}

}  // namespace

// Undoes whatever commit() has not finished, in reverse, since two paths may lead to one file.
FileBatch::~FileBatch() {
  std::error_code ignored;
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (!entry->is_placed) fs::remove(entry->draft, ignored);
    if (entry->is_placed && !entry->is_aside) fs::remove(entry->file, ignored);
    if (entry->is_aside) fs::rename(entry->aside, entry->file, ignored);
  }
}

void FileBatch::add(const fs::path& path, std::span<const std::string_view> pieces) {
  const fs::path given = system_path(path);
  std::error_code ignored;
  const fs::file_status status = fs::status(given, ignored);
  const fs::path file = end_of_links(given);
  // Renaming would replace a device or a pipe, and would miss a file without a name that /dev/fd leads to.
  if (file.empty() || (fs::exists(status) && !fs::is_regular_file(file, ignored)))
    return require_written(path, write_in_place(given, pieces));

  entries_.push_back({path, file, draft_beside(file), draft_beside(file)});
  require_written(path, write_in_place(entries_.back().draft, pieces));
  if (fs::exists(status)) fs::permissions(entries_.back().draft, status.permissions(), ignored);
}

void FileBatch::commit() {
  std::error_code error;
  for (Entry& entry : entries_) {
    // Nothing can fail after the last rename, so that one needs no way back.
    if (&entry != &entries_.back() && fs::exists(entry.file, error)) {
      fs::rename(entry.file, entry.aside, error);
      require_written(entry.path, error);
      entry.is_aside = true;
    }
    fs::rename(entry.draft, entry.file, error);
    require_written(entry.path, error);
    entry.is_placed = true;
  }
  for (const Entry& entry : entries_) {
    if (entry.is_aside) fs::remove(entry.aside, error);
  }
  entries_.clear();
}

}  // namespace loadstone::platform
