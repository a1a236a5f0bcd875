#pragma once

#include <map>
#include <optional>

#include "doctor/target/application.h"
#include "doctor/vendors/products.h"

namespace loadstone::doctor {

// An index of the libraries in the application and in the folders where installers usually put them. It is built at
// first use.
class Copies {
 public:
  Copies(const Machine& machine, const Application& application) : machine_(machine), application_(application) {}

  // The files of this name, those of the application first.
  std::vector<std::string> named(const std::string& name) const;
  // The files of this name in the folders beside the application's, and in those of any other product.
  std::vector<std::string> elsewhere(const std::string& name) const;
  // The files of the same library with another version in their names.
  std::vector<std::string> relatives(const std::string& name) const;
  // The files with this stem, whatever their version.
  std::vector<std::string> with_stem(const std::string& stem) const;

 private:
  void gather() const;
  void add_file(const std::string& path) const;
  void add_folder(const std::string& folder) const;
  bool is_from_another_ort(const std::string& path) const;

  const Machine& machine_;
  const Application& application_;
  mutable std::optional<std::map<std::string, std::vector<std::string>>> by_stem_;
  mutable std::optional<std::vector<std::string>> private_folders_;
};

// The version of the product that a file comes from, as far as the file or its folder shows: 12.1 for a part of CUDA.
Version product_version(const Disk& disk, const std::string& path);

}  // namespace loadstone::doctor
