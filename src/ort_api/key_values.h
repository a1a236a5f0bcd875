#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "ort_api/arguments.h"

namespace loadstone::ort_api {

// Sorted by key. A text stays where it is until its pair is changed or removed.
struct KeyValuePairs {
 public:
  KeyValuePairs() = default;
  explicit KeyValuePairs(Settings pairs);
  KeyValuePairs(const KeyValuePairs&) = delete;
  KeyValuePairs& operator=(const KeyValuePairs&) = delete;

  void set(std::string_view key, std::string_view value);
  void remove(std::string_view key);

  const Settings& pairs() const { return pairs_; }
  const std::vector<const char*>& keys() const { return keys_; }
  const std::vector<const char*>& values() const { return values_; }

 private:
  void list_texts();

  Settings pairs_;
  std::vector<const char*> keys_;
  std::vector<const char*> values_;
};

inline Settings pairs_in(const KeyValuePairs* given) { return given != nullptr ? given->pairs() : Settings(); }

void set_configuration(Settings& settings, std::string_view key, std::string_view value);

// Null if there is none.
const char* find_setting(const Settings& settings, std::string_view key);

}  // namespace loadstone::ort_api
