#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace loadstone::doctor {

// What a binary exports. Compact, because large libraries have tens of thousands of long names.
class SymbolTable {
 public:
  struct Definition {
    std::string_view detail;  // In ELF the symbol's version, in PE where it is forwarded to. Often empty.
    bool hidden = false;      // An old ELF version, which only a reference to that version finds.
  };

  void add(std::string_view name, std::string_view detail = {}, bool hidden = false);
  // Call this after the last `add` and before the first `find`.
  void seal();

  // A name with its hash, to look for in many tables.
  struct Key {
    explicit Key(std::string_view text) : name(text), hash(std::hash<std::string_view>()(text)) {}
    std::string_view name;
    size_t hash;
  };

  std::vector<Definition> find(const Key& key) const;
  std::vector<Definition> find(std::string_view name) const { return find(Key(name)); }
  bool has(std::string_view name) const { return !find(name).empty(); }
  bool has_prefix(std::string_view prefix) const;
  std::vector<std::string> names_with(std::string_view part) const;

 private:
  struct Entry {
    size_t hash;
    uint32_t offset;
    uint32_t name_length;
    uint32_t detail_length;
    bool hidden;
  };

  std::string_view name_in(const Entry& entry) const { return {texts_.data() + entry.offset, entry.name_length}; }

  std::string texts_;
  std::vector<Entry> entries_;
  // A Bloom filter with one hash function. It rejects most absent names with a single memory access.
  std::vector<bool> filter_;
};

}  // namespace loadstone::doctor
