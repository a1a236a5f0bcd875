#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/platform/process.h"
#include "doctor/binary/binary.h"

namespace loadstone::doctor {

using platform::System;

// The files of the machine under examination, as that machine sees them: without regard to letter case on Windows, and
// with links that stay inside its root elsewhere. It only reads, and remembers what it has read.
class Disk {
 public:
  enum class Kind { Missing, File, Folder, Special, Denied, Loop };

  struct Entry {
    Kind kind = Kind::Missing;
    std::string path;      // With the letter case that the disk has, and without "." or "..".
    std::string physical;  // After following links, except on Windows, where the system does that.
  };

  // `root` is empty for this computer. If `reachable` is false, the machine's files are not available, and none of its
  // paths exists.
  Disk(System system, std::string root, bool reachable);

  const Entry& look(const std::string& path) const;
  const Entry& look(const std::string& folder, std::string_view name) const;
  bool is_file(const std::string& path) const { return look(path).kind == Kind::File; }
  bool is_folder(const std::string& path) const { return look(path).kind == Kind::Folder; }
  // Returns the path with all symbolic links resolved, on Windows too.
  std::string real_path(const std::string& path) const;
  bool same(const std::string& a, const std::string& b) const;

  // Returns the sorted names in a folder, or none if the path is not a readable folder.
  std::vector<std::string> names_in(const std::string& folder) const;
  bool can_list(const std::string& folder) const;
  // The existing paths that fit a pattern with * in some of its names, below a folder whose name is taken literally.
  std::vector<std::string> match(const std::string& folder, std::string_view pattern) const;

  // Returns a file's content, or an empty string if it cannot be read or is over 32 MB.
  std::string read(const std::string& path) const;
  // Returns a text file's lines as UTF-8, whichever encoding and line ends it was saved with.
  std::vector<std::string> read_lines(const std::string& path) const;
  Bytes open(const std::string& path) const;
  // Returns the reason why the file cannot be opened, or an empty string if it can.
  std::string problem_opening(const std::string& path) const;
  // The result is cached, and is valid as long as this object.
  const Binary& binary(const std::string& path) const;
  const std::vector<std::string>& mentions(const std::string& path) const;

  // Makes the libraries in a jar readable, as files in folders under "NAME.jar!", and returns their paths. They are
  // kept in memory, and cannot be copied or loaded. Throws if the jar is damaged.
  std::vector<std::string> libraries_in_jar(const std::string& jar) const;
  static bool is_in_jar(std::string_view path) { return path.find(".jar!/") != path.npos; }

  // Converts a path as the examined machine spells it to a path on this computer. Relative paths start at `base`.
  // Returns an empty string if the path cannot be reached from here.
  std::string locate(std::string_view spelled, const std::string& base = "") const;
  // Converts a path on this computer to the examined machine's spelling. A path outside its root is left as it is.
  std::string spell(const std::string& path) const;
  const std::string& root() const { return root_; }

  // Simulates a repair without writing anything. From now on, `path` has the content of the file `source`, or does not
  // exist if `source` is empty.
  void pretend(const std::string& path, const std::string& source);
  void stop_pretending();

 private:
  struct Listing {
    bool readable = false;
    std::vector<std::string> names;
    std::unordered_map<std::string, std::string> by_folded_name;
  };

  Entry look_uncached(const std::string& path) const;
  Entry look_in(const Entry& folder, const std::string& name) const;
  const Listing& listing(const std::string& physical) const;
  std::string key_of(const std::string& physical) const;
  std::string content_of(const std::string& path) const;

  System system_;
  std::string root_;
  bool reachable_;
  std::map<std::string, std::string> pretended_;
  std::set<std::string> pretended_folders_;
  mutable std::unordered_map<std::string, Entry> entries_;
  mutable std::unordered_map<std::string, Listing> listings_;
  mutable std::unordered_map<std::string, Binary> binaries_;
  mutable std::unordered_map<std::string, std::vector<std::string>> mentions_;
  mutable std::map<std::string, std::string> unpacked_;
  mutable std::map<std::string, Entry> unpacked_entries_;
  mutable int links_followed_ = 0;
};

}  // namespace loadstone::doctor
