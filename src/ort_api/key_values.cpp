#include "ort_api/key_values.h"

#include "ort_api/table.h"

namespace loadstone::ort_api {

KeyValuePairs::KeyValuePairs(Settings pairs) : pairs_(std::move(pairs)) { list_texts(); }

void KeyValuePairs::set(std::string_view key, std::string_view value) {
  if (key.empty()) return;
  // Nothing may fail once a pair has changed, or the lists would point at its old text.
  keys_.reserve(pairs_.size() + 1);
  values_.reserve(pairs_.size() + 1);
  set_configuration(pairs_, key, value);
  list_texts();
}

void KeyValuePairs::remove(std::string_view key) {
  if (const auto found = pairs_.find(key); found != pairs_.end()) pairs_.erase(found);
  list_texts();
}

void KeyValuePairs::list_texts() {
  keys_.clear();
  values_.clear();
  for (const auto& [key, value] : pairs_) {
    keys_.push_back(key.c_str());
    values_.push_back(value.c_str());
  }
}

void set_configuration(Settings& settings, std::string_view key, std::string_view value) {
  if (key.empty()) fail_argument("the key of a configuration entry is empty.");
  settings.insert_or_assign(std::string(key), std::string(value));
}

const char* find_setting(const Settings& settings, std::string_view key) {
  const auto found = settings.find(key);
  return found != settings.end() ? found->second.c_str() : nullptr;
}

void add_key_value_functions(Table& table) {
  table.add<Slot::CreateKeyValuePairs>([](KeyValuePairs*& created) { created = new (std::nothrow) KeyValuePairs; });
  table.release<Slot::ReleaseKeyValuePairs, KeyValuePairs>();
  table.add<Slot::AddKeyValuePair>(
      [](KeyValuePairs& pairs, std::string_view key, std::string_view value) { pairs.set(key, value); });
  table.add<Slot::RemoveKeyValuePair>([](KeyValuePairs& pairs, std::string_view key) { pairs.remove(key); });
  table.add<Slot::GetKeyValue>(
      [](const KeyValuePairs& pairs, std::string_view key) { return find_setting(pairs.pairs(), key); });
  table.add<Slot::GetKeyValuePairs>(
      [](const KeyValuePairs* pairs, const char* const*& keys, const char* const*& values, size_t& count) {
        keys = pairs != nullptr ? pairs->keys().data() : nullptr;
        values = pairs != nullptr ? pairs->values().data() : nullptr;
        count = pairs != nullptr ? pairs->keys().size() : 0;
      });
}

}  // namespace loadstone::ort_api
