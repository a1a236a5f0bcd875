#include "base/zip.h"

#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "base/allocator.h"
#include "base/deflate.h"
#include "base/format.h"
#include "base/limits.h"
#include "base/strings.h"

namespace loadstone {
namespace {

constexpr std::string_view kMemberMagic = "PK\x03\x04";
constexpr std::string_view kEntryMagic = "PK\x01\x02";
constexpr std::string_view kEndMagic = "PK\x05\x06";
constexpr std::string_view kEnd64Magic = "PK\x06\x06";
constexpr uint64_t kSeeZip64 = UINT32_MAX;
constexpr uint64_t kStored = 0;
constexpr uint64_t kDeflated = 8;

uint32_t zip_checksum(std::string_view content) { return crc32_of(std::as_bytes(std::span(content))); }

[[noreturn]] void fail_archive() { fail_argument("the archive is damaged or cut short. Save it again."); }

std::string_view archive_part(std::string_view data, uint64_t offset, uint64_t size) {
  if (offset > data.size() || size > data.size() - offset) fail_archive();
  return data.substr(static_cast<size_t>(offset), static_cast<size_t>(size));
}

uint64_t number_at(std::string_view data, uint64_t offset, size_t bytes) {
  uint64_t number = 0;
  std::memcpy(&number, archive_part(data, offset, bytes).data(), bytes);
  return number;
}

void append_numbers(std::string& data, size_t bytes, std::initializer_list<uint64_t> numbers) {
  for (const uint64_t number : numbers) data.append(reinterpret_cast<const char*>(&number), bytes);
}

std::string_view central_directory(std::string_view archive) {
  const size_t end = archive.rfind(kEndMagic);
  if (end == std::string_view::npos) fail_archive();
  const uint64_t offset = number_at(archive, end + 16, 4);
  if (offset != kSeeZip64) return archive_part(archive, offset, number_at(archive, end + 12, 4));
  const size_t end64 = archive.rfind(kEnd64Magic, end);
  if (end64 == std::string_view::npos) fail_archive();
  return archive_part(archive, number_at(archive, end64 + 48, 8), number_at(archive, end64 + 40, 8));
}

// The extra field with id 1 holds, in order, the numbers that do not fit 32 bits.
void apply_zip64(std::string_view extras, std::initializer_list<uint64_t*> numbers) {
  for (uint64_t at = 0; at < extras.size(); at += 4 + number_at(extras, at + 2, 2)) {
    if (number_at(extras, at, 2) != 1) continue;
    uint64_t next = at + 4;
    for (uint64_t* number : numbers) {
      if (*number == kSeeZip64) *number = number_at(extras, std::exchange(next, next + 8), 8);
    }
  }
}

struct ZipMember {
  std::string_view name;
  std::string_view stored;
  bool is_deflated;
  uint64_t size;
  uint64_t checksum;
};

std::vector<ZipMember> list_members(std::string_view archive) {
  std::vector<ZipMember> members;
  constexpr uint64_t kEntryBytes = 46;
  constexpr uint64_t kMemberHeaderBytes = 30;
  for (std::string_view entry = central_directory(archive); !entry.empty();) {
    if (!entry.starts_with(kEntryMagic)) fail_archive();
    const std::string_view name = archive_part(entry, kEntryBytes, number_at(entry, 28, 2));
    const std::string_view extras = archive_part(entry, kEntryBytes + name.size(), number_at(entry, 30, 2));
    uint64_t stored_size = number_at(entry, 20, 4);
    uint64_t size = number_at(entry, 24, 4);
    uint64_t offset = number_at(entry, 42, 4);
    apply_zip64(extras, {&size, &stored_size, &offset});

    const std::string_view header = archive_part(archive, offset, kMemberHeaderBytes);
    const std::string_view stored = archive_part(
        archive, offset + header.size() + number_at(header, 26, 2) + number_at(header, 28, 2), stored_size);
    const uint64_t method = number_at(entry, 10, 2);
    if (method != kStored && method != kDeflated) {
      fail_argument("{} uses zip compression method {}. Save it with numpy.savez or numpy.savez_compressed.",
                    in_quotes(name), method);
    }
    members.push_back({name, stored, method == kDeflated, size, number_at(entry, 16, 4)});
    entry.remove_prefix(
        archive_part(entry, 0, kEntryBytes + name.size() + extras.size() + number_at(entry, 32, 2)).size());
  }
  return members;
}

// Limits the unpacked size. The stored sizes must fit the archive too, since members that overlap would let a small
// file be read many times over.
void check_sizes(const std::vector<ZipMember>& members, uint64_t archive_bytes) {
  uint64_t room = std::max<uint64_t>(limits::kUnpackedBytes, archive_bytes);
  for (const ZipMember& member : members) {
    if (member.stored.size() > archive_bytes) fail_archive();
    if (member.size > room) {
      fail_argument("it unpacks to more than the limit of {}. Save it with numpy.savez, which does not compress.",
                    describe_bytes(limits::kUnpackedBytes));
    }
    archive_bytes -= member.stored.size();
    room -= member.size;
  }
}

// Returns a buffer of `member.size` bytes. Throws unless the member's stream yields exactly that many.
std::shared_ptr<void> inflate_member(const ZipMember& member) {
  // DEFLATE needs at least two bits for each 258 bytes, so a larger size is refused before it is allocated.
  constexpr uint64_t kHighestRatio = 1032;
  if (member.size / kHighestRatio > member.stored.size()) fail_archive();
  const auto size = static_cast<size_t>(member.size);
  std::shared_ptr<void> content = allocate(size);
  if (!inflate_into(std::as_bytes(std::span(member.stored)), {static_cast<std::byte*>(content.get()), size}))
    fail_argument("the archive's compressed data is damaged. Save it again.");
  return content;
}

}  // namespace

void for_each_zip_member(std::string_view archive, FunctionRef<void(std::string_view, std::string_view)> visit) {
  for_each_zip_member(archive, "*", visit);
}

void for_each_zip_member(std::string_view archive, std::string_view names,
                         FunctionRef<void(std::string_view, std::string_view)> visit) {
  std::vector<ZipMember> members = list_members(archive);
  std::erase_if(members, [&](const ZipMember& member) { return !matches(member.name, names); });
  check_sizes(members, archive.size());
  for (const ZipMember& member : members) {
    const std::shared_ptr<void> inflated = member.is_deflated ? inflate_member(member) : nullptr;
    const std::string_view content =
        inflated ? std::string_view(static_cast<const char*>(inflated.get()), static_cast<size_t>(member.size))
                 : member.stored;
    if (zip_checksum(content) != member.checksum) fail_archive();
    visit(member.name, content);
  }
}

void ZipWriter::add(std::string_view name, std::string_view content) {
  constexpr uint64_t kHeaderAllowance = 256;
  if (members_.size() + name.size() + content.size() + kHeaderAllowance >= kSeeZip64 || name.size() > UINT16_MAX ||
      ++count_ >= UINT16_MAX) {
    fail_argument("a .npz file is limited to 4 GB and 65,534 arrays. Write .npy files instead.");
  }
  constexpr uint64_t kVersion = 20;
  constexpr uint64_t kUtf8Names = 0x800;
  constexpr uint64_t kEarliestDate = 0x21;
  std::string common;
  append_numbers(common, 2, {kVersion, kUtf8Names, kStored, 0, kEarliestDate});
  append_numbers(common, 4, {zip_checksum(content), content.size(), content.size()});
  append_numbers(common, 2, {name.size(), 0});

  directory_ += kEntryMagic;
  append_numbers(directory_, 2, {kVersion});
  directory_ += common;
  append_numbers(directory_, 2, {0, 0, 0});  // Comment, disk and internal attributes.
  append_numbers(directory_, 4, {0, members_.size()});
  directory_ += name;
  members_.append(kMemberMagic).append(common).append(name).append(content);
}

std::string ZipWriter::finish() {
  const size_t directory_offset = members_.size();
  members_.append(directory_).append(kEndMagic);
  append_numbers(members_, 2, {0, 0, count_, count_});
  append_numbers(members_, 4, {directory_.size(), directory_offset});
  append_numbers(members_, 2, {0});
  return std::move(members_);
}

}  // namespace loadstone
