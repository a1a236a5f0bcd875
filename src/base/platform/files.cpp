#include "base/platform/files.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <system_error>

#include "base/format.h"
#include "base/platform/file_batch.h"
#include "base/platform/write_in_place.h"
#include "base/platform/write_signals.h"

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace loadstone::platform {
namespace {

namespace fs = std::filesystem;

struct CloseStream {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};
using Stream = std::unique_ptr<std::FILE, CloseStream>;

Stream open_stream(const fs::path& path, bool writing) {
#ifdef _WIN32
  return Stream(_wfopen(system_path(path).c_str(), writing ? L"wbN" : L"rbN"));
#else
  return Stream(std::fopen(path.c_str(), writing ? "wbe" : "rbe"));
#endif
}

std::string last_system_error() { return std::generic_category().message(errno); }

std::string read_to_end(std::FILE* stream, size_t limit = SIZE_MAX) {
  std::string content;
  std::array<char, 4096> block;
  size_t count = block.size();
  while (count == block.size()) {
    count = std::fread(block.data(), 1, std::min(block.size(), limit - content.size()), stream);
    content.append(block.data(), count);
  }
  return content;
}

// Null when the file cannot be mapped.
std::shared_ptr<void> map_stream(std::FILE* stream, size_t size) {
#ifdef _WIN32
  auto* file = reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
  HANDLE mapping = CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (mapping == nullptr) return nullptr;
  void* view = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, size);
  CloseHandle(mapping);
  if (view == nullptr) return nullptr;
  return {view, [](void* start) { UnmapViewOfFile(start); }};
#else
  void* view = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(stream), 0);
  if (view == MAP_FAILED) return nullptr;
  return {view, [size](void* start) { munmap(start, size); }};
#endif
}

}  // namespace

FileBytes open_file(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(system_path(path), error)) fail(ErrorCode::NoSuchFile, "this is a folder. Name a file in it.");
  const Stream stream = open_stream(path, false);
  if (!stream && errno == ENOMEM) throw std::bad_alloc();
  if (!stream && errno == ENOENT) fail(ErrorCode::NoSuchFile, "there is no such file. Check the path.");
  if (!stream) fail(ErrorCode::NoSuchFile, "the file cannot be opened: {}.", last_system_error());

  const uintmax_t size = fs::file_size(system_path(path), error);
  if (!error && size > 0 && size == static_cast<size_t>(size)) {
    if (const std::shared_ptr<void> view = map_stream(stream.get(), static_cast<size_t>(size))) {
      return {{static_cast<const std::byte*>(view.get()), static_cast<size_t>(size)}, view, true};
    }
  }
  const auto content = std::make_shared<std::string>(read_to_end(stream.get()));
  if (std::ferror(stream.get()) != 0) fail(ErrorCode::Fail, "the file cannot be read: {}.", last_system_error());
  return {std::as_bytes(std::span(*content)), content, false};
}

std::error_code write_in_place(const fs::path& path, std::span<const std::string_view> pieces) {
  const WriteSignalShield shield;
  Stream stream = open_stream(path, true);
  const auto write = [&](std::string_view piece) {
    return piece.empty() || std::fwrite(piece.data(), 1, piece.size(), stream.get()) == piece.size();
  };
  const bool written = stream && std::ranges::all_of(pieces, write) && std::fclose(stream.release()) == 0;
  return {written ? 0 : errno != 0 ? errno : EIO, std::generic_category()};
}

void write_file(const fs::path& path, std::string_view content) {
  FileBatch batch;
  batch.add(path, content);
  batch.commit();
}

FileReader::FileReader(const fs::path& path) {
  Stream stream = open_stream(path, false);
  if (!stream) {
    problem_ = last_system_error();
    return;
  }
  std::setvbuf(stream.get(), nullptr, _IONBF, 0);
  stream_ = std::move(stream);
  std::error_code error;
  size_ = fs::file_size(system_path(path), error);
  if (error) {
    size_ = 0;
    problem_ = error.message();
  }
}

size_t FileReader::read(uint64_t offset, std::span<char> buffer) const {
  if (offset >= size_) return 0;
#ifdef _WIN32
  if (_fseeki64(stream_.get(), static_cast<int64_t>(offset), SEEK_SET) != 0) return 0;
#else
  if (fseeko(stream_.get(), static_cast<off_t>(offset), SEEK_SET) != 0) return 0;
#endif
  return std::fread(buffer.data(), 1, buffer.size(), stream_.get());
}

void flush_to_disk(const fs::path& path) {
#ifdef _WIN32
  if (const Stream stream{_wfopen(system_path(path).c_str(), L"r+bN")}) _commit(_fileno(stream.get()));
#else
  if (const Stream stream = open_stream(path, false)) fsync(fileno(stream.get()));
#endif
}

void write_to_disk(const fs::path& path, std::string_view content) {
  const std::error_code error = write_in_place(path, std::span(&content, 1));
  if (!error) return flush_to_disk(path);
  std::error_code ignored;
  fs::remove(system_path(path), ignored);
  throw fs::filesystem_error("write", path, error);
}

bool is_locked([[maybe_unused]] const fs::path& path) {
#ifdef _WIN32
  constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  HANDLE file = CreateFileW(system_path(path).c_str(), GENERIC_WRITE | DELETE, kShareAll, nullptr, OPEN_EXISTING,
                            FILE_FLAG_OPEN_REPARSE_POINT, nullptr);
  if (file == INVALID_HANDLE_VALUE) return GetLastError() == ERROR_SHARING_VIOLATION;
  CloseHandle(file);
#endif
  return false;
}

std::string read_standard_input(size_t limit) {
#ifdef _WIN32
  _setmode(_fileno(stdin), _O_BINARY);
#endif
  return read_to_end(stdin, limit);
}

std::string read_system_file(const char* path) {
  const Stream stream = open_stream(path, false);
  return stream ? read_to_end(stream.get()) : "";
}

}  // namespace loadstone::platform
