#include "onnx/external_data.h"

#include <algorithm>
#include <charconv>

#include "base/format.h"
#include "base/platform/links.h"

namespace loadstone::onnx {
namespace {

namespace fs = std::filesystem;

// Empty if there is nothing at the path, or the system cannot resolve it.
fs::path real_path_of(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(platform::system_path(path), error);
  if (error == std::errc::not_enough_memory) throw std::bad_alloc();
  return platform::path_from_text(platform::text_of_path(real));
}

bool lies_under(const fs::path& real_file, const fs::path& folder) {
  const fs::path real_folder = real_path_of(folder);
  return !real_folder.empty() && std::ranges::mismatch(real_folder, real_file).in1 == real_folder.end();
}

std::string key_of_file(const std::string& location) { return location.substr(location.starts_with("./") ? 2 : 0); }

uint64_t number_entry(const std::map<std::string, std::string>& entries, const std::string& key, uint64_t fallback) {
  const auto found = entries.find(key);
  if (found == entries.end()) return fallback;
  const std::string& text = found->second;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail_graph("the {} of its external data is {}, but must be a number of bytes.", key, in_quotes(text));
  }
  return number;
}

}  // namespace

ExternalData::ExternalData(fs::path folder, fs::path real_folder)
    : folder_(std::move(folder)), real_folder_(std::move(real_folder)) {}

ExternalData ExternalData::beside(const fs::path& model, const fs::path& folder) {
  const fs::path own = model.has_parent_path() ? model.parent_path() : ".";
  ExternalData data(folder.empty() ? own : folder, real_path_of(model).parent_path());
  data.is_beside_model_ = folder.empty();
  return data;
}

bool ExternalData::has_opened(const fs::path& file) const {
  return folder_ && std::ranges::any_of(opened_, [&](const std::string& location) {
           std::error_code absent;
           return fs::equivalent(
               platform::system_path(*folder_ / platform::path_from_text(location).lexically_normal()),
               platform::system_path(file), absent);
         });
}

void ExternalData::supply(const std::string& location, platform::FileBytes file) {
  files_[key_of_file(location)] = std::move(file);
  supplied_.insert(key_of_file(location));
}

std::string ExternalData::supply_unnamed(platform::FileBytes file) {
  std::string location = message("weight in memory {}", files_.size());
  supply(location, std::move(file));
  return location;
}

platform::FileBytes ExternalData::open(const std::string& location) const {
  if (!folder_) {
    fail_graph("its data is in the external file {}, but the model was given as bytes. Load it from its file instead.",
               in_quotes(location));
  }
  const auto refuse = [&] {
    fail_graph("its external data {} lies outside the model's folder. Put the file beside the model.",
               in_quotes(location));
  };
  if (location != printable(location))
    fail_graph("its external data {} is not a valid file name.", in_quotes(location));
  const fs::path relative = platform::path_from_text(location).lexically_normal();
  if (relative.has_root_path() || (!relative.empty() && *relative.begin() == "..")) refuse();

  std::error_code error;
  const fs::path path = *folder_ / relative;
  const fs::path real = real_path_of(path);
  const fs::path& file = real.empty() ? path : real;
  const std::string shown = printable(platform::text_of_path(path));
  if (!fs::is_regular_file(platform::system_path(file), error)) {
    fail_graph("its external data is missing: there is no file {}. Copy or download it with the model.", shown);
  }
  const bool is_inside = real.empty() ? platform::is_reached_without_links(*folder_, relative)
                                      : lies_under(real, *folder_) || lies_under(real, real_folder_);
  if (!is_inside) refuse();
  try {
    return platform::open_file(file);
  } catch (const Error& failure) {
    fail_graph("{}: {}", shown, failure.what());
  }
}

platform::FileBytes ExternalData::find(const std::map<std::string, std::string>& entries, size_t size) {
  const auto location = entries.find("location");
  if (location == entries.end()) fail_graph("its external data has no location.");
  const std::string key = key_of_file(location->second);
  if (!files_.contains(key)) {
    files_[key] = open(location->second);
    opened_.push_back(location->second);
  }
  platform::FileBytes part = files_[key];

  const uint64_t offset = number_entry(entries, "offset", 0);
  const uint64_t length = number_entry(entries, "length", size);
  if (length != size && length != 0)
    fail_graph("its external data has {} bytes, but its shape needs {}.", length, size);
  if (offset > part.bytes.size() || size > part.bytes.size() - offset) {
    fail_graph("it needs {} bytes from offset {} of {}, but that file has only {}. Download the whole file again.",
               size, offset, in_quotes(location->second), part.bytes.size());
  }
  part.bytes = part.bytes.subspan(static_cast<size_t>(offset), size);
  return part;
}

std::shared_ptr<const ExternalLocation> ExternalData::location_of(const std::map<std::string, std::string>& entries,
                                                                  size_t size) const {
  const std::string& file = entries.at("location");
  if (!is_beside_model_ || supplied_.contains(key_of_file(file))) return nullptr;
  return std::make_shared<ExternalLocation>(ExternalLocation{file, number_entry(entries, "offset", 0), size});
}

}  // namespace loadstone::onnx
