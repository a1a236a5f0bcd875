#include "doctor/binary/symbol_table.h"

#include <algorithm>
#include <bit>

#include "doctor/binary/bytes.h"

namespace loadstone::doctor {

void SymbolTable::add(std::string_view name, std::string_view detail, bool hidden) {
  if (texts_.size() > (size_t{256} << 20) || entries_.size() > 4'000'000) {
    throw Damage("it exports more than any real file");
  }
  entries_.push_back({Key(name).hash, static_cast<uint32_t>(texts_.size()), static_cast<uint32_t>(name.size()),
                      static_cast<uint32_t>(detail.size()), hidden});
  texts_.append(name).append(detail);
}

void SymbolTable::seal() {
  std::ranges::sort(entries_, {}, &Entry::hash);
  texts_.shrink_to_fit();
  entries_.shrink_to_fit();
  filter_.assign(std::bit_ceil(entries_.size() * 16), false);
  for (const Entry& entry : entries_) filter_[entry.hash & (filter_.size() - 1)] = true;
}

std::vector<SymbolTable::Definition> SymbolTable::find(const Key& key) const {
  std::vector<Definition> found;
  if (filter_.empty() || !filter_[key.hash & (filter_.size() - 1)]) return found;
  for (const Entry& entry : std::ranges::equal_range(entries_, key.hash, {}, &Entry::hash)) {
    if (name_in(entry) != key.name) continue;
    found.push_back({{texts_.data() + entry.offset + entry.name_length, entry.detail_length}, entry.hidden});
  }
  return found;
}

bool SymbolTable::has_prefix(std::string_view prefix) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) { return name_in(entry).starts_with(prefix); });
}

std::vector<std::string> SymbolTable::names_with(std::string_view part) const {
  std::vector<std::string> names;
  for (const Entry& entry : entries_) {
    if (name_in(entry).find(part) != part.npos) names.emplace_back(name_in(entry));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace loadstone::doctor
