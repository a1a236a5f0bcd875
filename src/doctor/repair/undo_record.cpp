#include "doctor/repair/undo_record.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/platform/files.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/disk.h"
#include "doctor/machine/paths.h"
#include "doctor/target/scan.h"

namespace loadstone::doctor {
namespace {

constexpr int kUndoFormat = 1;

// Encodes a path for the record. It is relative where possible, so that the application can be moved. Bytes that are
// not UTF-8 are percent-encoded, because JSON cannot hold them.
std::string store_path(const std::string& path, const std::string& folder) {
  const auto relative = platform::path_from_text(path).lexically_relative(platform::path_from_text(folder));
  std::string text = relative.empty() ? path : platform::text_of_path(relative);
  if (platform::this_system() == System::Windows) text = replace_all(text, "\\", "/");
  std::string stored;
  for (std::string_view rest = text; !rest.empty();) {
    const size_t length = rest[0] == '%' ? 0 : decode_utf8(rest).length;
    stored += length > 0 ? std::string(rest.substr(0, length)) : "%" + hexadecimal(rest.substr(0, 1));
    rest.remove_prefix(std::max<size_t>(length, 1));
  }
  return stored;
}

std::string restore_path(std::string_view stored, const std::string& folder) {
  std::string text;
  for (size_t at = 0; at < stored.size(); ++at) {
    auto byte = static_cast<uint8_t>(stored[at]);
    if (byte == '%' && at + 2 < stored.size()) {
      std::from_chars(&stored[at + 1], &stored[at + 1] + 2, byte, 16);
      at += 2;
    }
    text += static_cast<char>(byte);
  }
  return normal_path(matches(text, "/*|?:/*") ? text : join_path(folder, text));
}

}  // namespace

std::string undo_record_path(const std::string& folder) { return join_path(folder, kUndoRecordName); }

UndoRecord read_undo_record(const std::string& folder) {
  const Disk disk(platform::this_system(), "", true);
  const std::string file = undo_record_path(folder);
  UndoRecord record;
  if (disk.look(file).kind == Disk::Kind::Missing) return record;
  try {
    const nlohmann::json json = nlohmann::json::parse(decode_text(disk.read(file)));
    if (json.at("format").get<int>() > kUndoFormat) {
      fail_argument("{} was written by a later Loadstone. Use that release.", in_quotes(disk.spell(file)));
    }
    for (const nlohmann::json& item : json.at("changes")) {
      Change change{restore_path(item.at("path").get<std::string>(), folder), "", item.value("sha256", "")};
      if (item.contains("aside")) change.aside = restore_path(item["aside"].get<std::string>(), folder);
      record.changes.push_back(std::move(change));
    }
    for (const nlohmann::json& item : json.at("folders")) {
      record.folders.push_back(restore_path(item.get<std::string>(), folder));
    }
  } catch (const nlohmann::json::exception&) {
    fail_argument("{} is damaged or cannot be read. The original files are still there, as *.loadstone-aside.",
                  in_quotes(disk.spell(file)));
  }
  return record;
}

void write_undo_record(const std::string& folder, const UndoRecord& record) {
  const std::filesystem::path file = platform::system_path_from_text(undo_record_path(folder));
  const std::filesystem::path draft = platform::system_path_from_text(undo_record_path(folder) + ".loadstone-part");
  std::filesystem::remove(draft);
  if (record.changes.empty() && record.folders.empty()) {
    std::filesystem::remove(file);
    return;
  }
  nlohmann::json json{{"format", kUndoFormat}};
  json["changes"] = json["folders"] = nlohmann::json::array();
  for (const Change& change : record.changes) {
    nlohmann::json item{{"path", store_path(change.path, folder)}};
    if (!change.aside.empty()) item["aside"] = store_path(change.aside, folder);
    if (!change.sha256.empty()) item["sha256"] = change.sha256;
    json["changes"].push_back(std::move(item));
  }
  for (const std::string& made : record.folders) json["folders"].push_back(store_path(made, folder));
  platform::write_to_disk(draft, json.dump(2) + "\n");
  try {
    std::filesystem::rename(draft, file);
  } catch (const std::filesystem::filesystem_error&) {
    std::filesystem::remove(draft);
    throw;
  }
}

}  // namespace loadstone::doctor
