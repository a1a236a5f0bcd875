#include "onnx/flat_table.h"

#include <flatbuffers/table.h>

#include <cstring>

#include "base/format.h"

namespace loadstone::onnx {
namespace {

const uint8_t* first_byte(Bytes bytes) { return reinterpret_cast<const uint8_t*>(bytes.data()); }
flatbuffers::Verifier verifier_of(Bytes file) { return {first_byte(file), file.size()}; }
const flatbuffers::Table& flat(const uint8_t* start) { return *reinterpret_cast<const flatbuffers::Table*>(start); }
flatbuffers::voffset_t entry_of(int field) { return static_cast<flatbuffers::voffset_t>(4 + 2 * field); }

void require_sound(bool is_sound) {
  if (!is_sound) fail(ErrorCode::InvalidProtobuf, "it is cut short or damaged");
}

}  // namespace

FlatTable::FlatTable(Bytes file, const uint8_t* start) : file_(file), start_(start) {
  flatbuffers::Verifier verifier = verifier_of(file);
  require_sound(start == nullptr || flat(start).VerifyTableStart(verifier));
}

FlatTable FlatTable::root_of(Bytes file) {
  require_sound(file.size() < FLATBUFFERS_MAX_BUFFER_SIZE);
  return {file, FlatTable(file, nullptr).follow(file.data())};
}

template <class T>
T FlatTable::number(int field, T fallback) const {
  if (!is_present()) return fallback;
  require_sound(flat(start_).VerifyField<T>(verifier_of(file_), entry_of(field), 1));
  if (const uint8_t* value = flat(start_).GetAddressOf(entry_of(field))) std::memcpy(&fallback, value, sizeof(T));
  return fallback;
}

template int8_t FlatTable::number(int, int8_t) const;
template int32_t FlatTable::number(int, int32_t) const;
template int64_t FlatTable::number(int, int64_t) const;
template float FlatTable::number(int, float) const;

const uint8_t* FlatTable::follow(const void* offset) const {
  const auto* from = static_cast<const uint8_t*>(offset);
  const size_t distance =
      verifier_of(file_).VerifyOffset<flatbuffers::uoffset_t>(static_cast<size_t>(from - first_byte(file_)));
  require_sound(distance != 0);
  return from + distance;
}

const uint8_t* FlatTable::target_of(int field) const {
  const uint8_t* offset = is_present() ? flat(start_).GetAddressOf(entry_of(field)) : nullptr;
  return offset != nullptr ? follow(offset) : nullptr;
}

Bytes FlatTable::vector_at(const uint8_t* start, size_t item_size) const {
  if (start == nullptr) return {};
  size_t end = 0;
  require_sound(verifier_of(file_).VerifyVectorOrString(start, item_size, &end));
  return file_.first(end).subspan(static_cast<size_t>(start - first_byte(file_)) + sizeof(flatbuffers::uoffset_t));
}

Bytes FlatTable::vector(int field, size_t item_size) const { return vector_at(target_of(field), item_size); }

FlatTable FlatTable::table(int field) const { return {file_, target_of(field)}; }

void FlatTable::for_each_table(int field, FunctionRef<void(const FlatTable&)> visit) const {
  for (Bytes rest = vector(field, 4); !rest.empty(); rest = rest.subspan(4)) visit({file_, follow(rest.data())});
}

void FlatTable::for_each_text(int field, FunctionRef<void(std::string_view)> visit) const {
  for (Bytes rest = vector(field, 4); !rest.empty(); rest = rest.subspan(4))
    visit(text_of(vector_at(follow(rest.data()), 1)));
}

void FlatTable::for_each_integer(int field, FunctionRef<void(int64_t)> visit) const {
  for (Bytes rest = vector(field, sizeof(int64_t)); !rest.empty(); rest = rest.subspan(sizeof(int64_t))) {
    int64_t integer = 0;
    std::memcpy(&integer, rest.data(), sizeof integer);
    visit(integer);
  }
}

}  // namespace loadstone::onnx
