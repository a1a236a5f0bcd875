#include "doctor/binary/mentions.h"

#include "base/function_ref.h"
#include "base/strings.h"

namespace loadstone::doctor {
namespace {

constexpr uint64_t kChunkBytes = 256 << 10;
constexpr uint64_t kLongestMention = 256;

// Reads the binary's constant data in chunks that overlap, so that every string is complete in one of them. `visit`
// gets a chunk and the range within it that no other chunk covers.
void for_each_chunk(Bytes& bytes, const Binary& binary, FunctionRef<void(std::string_view, size_t, size_t)> visit) {
  uint64_t left = uint64_t{128} << 20;
  try {
    for (const FileRange range : binary.constant_data) {
      const uint64_t length = std::min(range.length, left);
      left -= length;
      for (uint64_t start = 0; start < length; start += kChunkBytes) {
        const uint64_t before = std::min(start, kLongestMention);
        const uint64_t count = std::min(kChunkBytes + kLongestMention, length - start);
        visit(bytes.text(range.offset + start - before, before + count), before, before + kChunkBytes);
      }
    }
  } catch (const Damage&) {
    return;  // The loader does not read these ranges, so a wrong one is no fault.
  }
}

// The file name whose extension starts at `dot`, in a string of characters that are `step` bytes wide.
std::string name_around(std::string_view chunk, size_t dot, size_t extension_length, size_t step) {
  const auto character = [&](size_t at) {
    return at + step > chunk.size() || (step == 2 && chunk[at + 1] != '\0') ? '\0' : chunk[at];
  };
  const auto in_name = [](char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-' || c == '%'; };
  size_t start = dot;
  while (start >= step && dot - start < kLongestMention && in_name(character(start - step))) start -= step;
  size_t end = dot + extension_length * step;
  while (end - dot < 32 && (is_digit(character(end)) || character(end) == '.')) end += step;
  std::string name;
  if (start == dot || in_name(character(end))) return name;
  for (size_t at = start; at < end; at += step) name += chunk[at];
  return contains(name, "%") || name.ends_with('.') ? "" : name;
}

}  // namespace

std::vector<std::string> libraries_mentioned(Bytes& bytes, const Binary& binary) {
  const std::string_view extension = binary.format == Format::Pe ? ".dll" : ".so";
  const std::string_view wide_extension(".\0d\0l\0l\0", 8);
  std::vector<std::string> names;
  for_each_chunk(bytes, binary, [&](std::string_view chunk, size_t begin, size_t end) {
    for (size_t dot = chunk.find('.', begin); dot < end && names.size() < 1024; dot = chunk.find('.', dot + 1)) {
      const std::string_view rest = chunk.substr(dot);
      const size_t step = rest.starts_with(extension) ? 1 : rest.starts_with(wide_extension) ? 2 : 0;
      if (step == 0) continue;
      const std::string name = name_around(chunk, dot, step == 1 ? extension.size() : 4, step);
      if (!name.empty()) add_once(names, name);
    }
  });
  return names;
}

std::string text_after(Bytes& bytes, const Binary& binary, std::string_view marker) {
  std::string found;
  for_each_chunk(bytes, binary, [&](std::string_view chunk, size_t begin, size_t end) {
    const size_t at = chunk.find(marker, begin);
    if (found.empty() && at < end) found = chunk.substr(at + marker.size(), 32);
  });
  return found;
}

}  // namespace loadstone::doctor
