#include "doctor/machine/disk.h"

#include "base/platform/files.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "base/zip.h"
#include "doctor/binary/mentions.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {
namespace {

namespace fs = std::filesystem;
using platform::system_path_from_text;
using platform::text_of_path;

constexpr int kMostLinks = 40;   // Linux's own limit.
constexpr int kMostNames = 256;  // In one path.

bool on_windows() { return platform::this_system() == System::Windows; }

Disk::Kind kind_of(const fs::file_status& status, const std::error_code& error) {
  if (error == std::errc::permission_denied) return Disk::Kind::Denied;
  if (error == std::errc::too_many_symbolic_link_levels) return Disk::Kind::Loop;
  if (!fs::exists(status)) return Disk::Kind::Missing;
  if (fs::is_directory(status)) return Disk::Kind::Folder;
  return fs::is_regular_file(status) ? Disk::Kind::File : Disk::Kind::Special;
}

}  // namespace

Disk::Disk(System system, std::string root, bool reachable)
    : system_(system), root_(std::move(root)), reachable_(reachable) {}

const Disk::Entry& Disk::look(const std::string& path) const {
  if (const auto known = entries_.find(path); known != entries_.end()) return known->second;
  Entry entry = look_uncached(path);
  return entries_.try_emplace(path, std::move(entry)).first->second;
}

const Disk::Entry& Disk::look(const std::string& folder, std::string_view name) const {
  return look(folder.empty() ? folder : join_path(folder, name));
}

Disk::Entry Disk::look_uncached(const std::string& path) const {
  if (path.empty() || contains(path, {"\0", 1}) || std::ranges::count(path, '/') > kMostNames) {
    return {Kind::Missing, path, path};
  }
  const std::string parent_path = folder_of(path);
  if (parent_path == path || parent_path.empty()) {
    std::error_code error;
    const fs::file_status status = fs::status(system_path_from_text(path), error);
    return {kind_of(status, error), path, path};
  }
  const std::string name = last_name(path);
  const Entry& parent = look(parent_path);
  if (name.empty() || name == ".") return parent;
  if (parent.kind != Kind::Folder) {
    const Kind kind = parent.kind == Kind::Denied || parent.kind == Kind::Loop ? parent.kind : Kind::Missing;
    return {kind, join_path(parent.path, name), join_path(parent.physical, name)};
  }
  if (name != "..") return look_in(parent, name);
  if (parent.physical == root_ && system_ != System::Windows) return parent;
  return look(folder_of(system_ == System::Windows ? parent.path : parent.physical));
}

Disk::Entry Disk::look_in(const Entry& folder, const std::string& name) const {
  Entry entry{Kind::Missing, join_path(folder.path, name), join_path(folder.physical, name)};
  const std::string key = key_of(entry.physical);
  if (const auto found = pretended_.find(key); found != pretended_.end()) {
    entry.kind = found->second.empty() ? Kind::Missing : Kind::File;
    return entry;
  }
  if (const auto found = unpacked_entries_.find(key); found != unpacked_entries_.end()) return found->second;
  std::error_code error;
  fs::file_status status = fs::symlink_status(system_path_from_text(entry.physical), error);
  if (system_ == System::Windows && (on_windows() || !fs::exists(status))) {
    const auto& names = listing(folder.physical).by_folded_name;
    if (const auto found = names.find(fold_case(name)); found != names.end()) {
      entry = {Kind::Missing, join_path(folder.path, found->second), join_path(folder.physical, found->second)};
      status = fs::symlink_status(system_path_from_text(entry.physical), error);
    }
  }
  if (!fs::is_symlink(status) || system_ == System::Windows) {
    if (fs::is_symlink(status)) status = fs::status(system_path_from_text(entry.physical), error);
    entry.kind = pretended_folders_.contains(key) ? Kind::Folder : kind_of(status, error);
    return entry;
  }
  if (links_followed_ >= kMostLinks) return {Kind::Loop, entry.path, entry.physical};

  std::string target = text_of_path(fs::read_symlink(system_path_from_text(entry.physical), error));
  if (on_windows()) target = replace_all(target, "\\", "/");
  const bool inside = is_within(folder.physical, root_);
  ++links_followed_;
  const Entry end = look(!target.starts_with('/') ? join_path(folder.physical, target)
                         : inside                 ? root_ + target
                                                  : target);
  --links_followed_;
  return {end.kind, entry.path, end.physical};
}

std::string Disk::real_path(const std::string& path) const {
  const std::string& physical = look(path).physical;
  if (system_ != System::Windows) return physical;
  std::error_code error;
  const fs::path real = fs::weakly_canonical(system_path_from_text(physical), error);
  return error ? physical : absolute_path(text_of_path(real));
}

bool Disk::same(const std::string& a, const std::string& b) const {
  return !a.empty() && key_of(look(a).physical) == key_of(look(b).physical);
}

std::string Disk::key_of(const std::string& physical) const {
  return system_ == System::Windows ? fold_case(physical) : physical;
}

const Disk::Listing& Disk::listing(const std::string& physical) const {
  const auto [found, added] = listings_.try_emplace(physical);
  Listing& result = found->second;
  if (!added) return result;
  std::error_code error;
  for (fs::directory_iterator next(system_path_from_text(physical), error); !error && next != fs::directory_iterator();
       next.increment(error)) {
    result.names.push_back(text_of_path(next->path().filename()));
  }
  result.readable = !error;
  std::ranges::sort(result.names);
  if (system_ == System::Windows) {
    for (const std::string& name : result.names) result.by_folded_name.try_emplace(fold_case(name), name);
  }
  return result;
}

std::vector<std::string> Disk::names_in(const std::string& folder) const {
  return is_folder(folder) ? listing(look(folder).physical).names : std::vector<std::string>();
}

bool Disk::can_list(const std::string& folder) const {
  return is_folder(folder) &&
         (listing(look(folder).physical).readable || pretended_folders_.contains(key_of(look(folder).physical)));
}

std::vector<std::string> Disk::match(const std::string& folder, std::string_view pattern) const {
  std::vector<std::string> paths{folder};
  for (const std::string& part : split(pattern, "/")) {
    const std::string wanted = fold_case(part);
    std::vector<std::string> next;
    for (const std::string& path : paths) {
      const bool literal = !contains(part, "*");
      for (const std::string& name : literal ? std::vector{part} : names_in(path)) {
        if (!literal && !matches(fold_case(name), wanted)) continue;
        const Entry& entry = look(path, name);
        if (entry.kind == Kind::File || entry.kind == Kind::Folder) next.push_back(entry.path);
      }
    }
    paths = std::move(next);
  }
  return paths;
}

std::string Disk::content_of(const std::string& path) const {
  const std::string& physical = look(path).physical;
  const auto found = pretended_.find(key_of(physical));
  return found != pretended_.end() ? found->second : physical;
}

Bytes Disk::open(const std::string& path) const {
  // Opening a pipe or a device could wait for ever.
  if (!is_file(path)) return Bytes("");
  if (const auto found = unpacked_.find(look(path).physical); found != unpacked_.end()) return Bytes(found->second);
  const platform::FileReader file(system_path_from_text(content_of(path)));
  return {file.size(), [file](uint64_t offset, std::span<char> buffer) { return file.read(offset, buffer); }};
}

std::string Disk::problem_opening(const std::string& path) const {
  if (look(path).kind == Kind::Denied) return "Permission denied";
  if (!is_file(path) || is_in_jar(path)) return "";
  const auto known = binaries_.find(content_of(path));
  if (known != binaries_.end() && known->second.size > 0) return "";
  return platform::FileReader(system_path_from_text(content_of(path))).problem();
}

std::string Disk::read(const std::string& path) const try {
  Bytes bytes = open(path);
  return bytes.size() > uint64_t{32} << 20 ? "" : bytes.text(0, bytes.size());
} catch (const Damage&) {
  return "";
}

std::vector<std::string> Disk::read_lines(const std::string& path) const {
  return split(replace_all(decode_text(read(path)), "\r\n", "\n"), "\r\n");
}

const Binary& Disk::binary(const std::string& path) const {
  const Kind kind = look(path).kind;
  const auto [found, added] =
      binaries_.try_emplace(kind == Kind::File ? content_of(path) : "?" + std::to_string(static_cast<int>(kind)));
  if (added && kind == Kind::File) {
    Bytes bytes = open(path);
    found->second = read_binary(bytes);
  } else if (added) {
    found->second.damage = kind == Kind::Folder ? "it is a folder" : "it is not a regular file";
  }
  return found->second;
}

const std::vector<std::string>& Disk::mentions(const std::string& path) const {
  const auto [found, added] = mentions_.try_emplace(content_of(path));
  if (added) {
    Bytes bytes = open(path);
    found->second = libraries_mentioned(bytes, binary(path));
  }
  return found->second;
}

std::vector<std::string> Disk::libraries_in_jar(const std::string& jar) const {
  const platform::FileBytes file = platform::open_file(system_path_from_text(look(jar).physical));
  const std::string top = look(jar).physical + "!";
  const char* names = system_ == System::Windows ? "*.dll"
                      : system_ == System::Linux ? "*.so|*.so.#*"
                                                 : "*.dylib|*.jnilib";
  std::vector<std::string> paths;
  const auto keep = [&](std::string_view name, std::string_view content) {
    const std::string path = top + normal_path("/" + std::string(name));
    unpacked_.try_emplace(path, content);
    for (std::string part = path; part.size() >= top.size(); part = folder_of(part))
      unpacked_entries_.try_emplace(key_of(part), Entry{part == path ? Kind::File : Kind::Folder, part, part});
    paths.push_back(path);
  };
  for_each_zip_member({reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()}, names, keep);
  return paths;
}

std::string Disk::locate(std::string_view spelled, const std::string& base) const {
  if (system_ != System::Windows) {
    if (!spelled.starts_with('/')) return base.empty() ? "" : join_path(base, spelled);
    return reachable_ ? root_ + std::string(spelled) : "";
  }
  // Windows paths rarely start with a slash, so such a path is taken to be one of this computer.
  if (spelled.starts_with('/') && !on_windows()) return std::string(spelled);
  std::string path = replace_all(spelled, "\\", "/");
  if (matches(path, "//?/?:/*")) path.erase(0, 4);
  if (matches(path, "?:")) path += '/';
  const bool has_drive = matches(path, "?:/*");
  if (!has_drive && !path.starts_with('/')) return base.empty() ? "" : normal_path(join_path(base, path));
  if (!reachable_) return "";
  if (root_.empty()) {
    if (has_drive) path[0] = static_cast<char>(path[0] & ~0x20);
    return has_drive || path.starts_with("//") ? normal_path(path) : absolute_path(path);
  }
  if (path.starts_with("//")) return "";
  const std::string drive = has_drive ? lower_case(path.substr(0, 2)) : "c:";
  const std::string rest = normal_path(path.substr(has_drive ? 2 : 0)).substr(1);
  if (drive == "c:") return join_path(root_, rest);
  // A Wine prefix has its other drives as links beside drive_c.
  std::error_code error;
  const fs::path other =
      fs::canonical(system_path_from_text(join_path(folder_of(root_), "dosdevices/" + drive)), error);
  return error ? "" : join_path(text_of_path(other), rest);
}

std::string Disk::spell(const std::string& path) const {
  std::string text = path;
  const bool inside = is_within(path, root_);
  if (inside) {
    const std::string rest(trim(std::string_view(path).substr(root_.size()), "/"));
    text = (system_ == System::Windows ? "C:/" : "/") + rest;
  }
  return (inside ? system_ == System::Windows : on_windows()) ? replace_all(text, "/", "\\") : text;
}

void Disk::pretend(const std::string& path, const std::string& source) {
  const std::string content = source.empty() ? source : content_of(source);
  const std::string folder = look(folder_of(path)).physical;
  for (std::string missing = folder; !is_folder(missing) && missing != folder_of(missing);
       missing = folder_of(missing)) {
    pretended_folders_.insert(key_of(missing));
  }
  pretended_[key_of(join_path(folder, last_name(path)))] = content;
  entries_.clear();
}

void Disk::stop_pretending() {
  pretended_.clear();
  pretended_folders_.clear();
  entries_.clear();
}

}  // namespace loadstone::doctor
