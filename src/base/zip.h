// As much of the zip format as .npz and .jar files use.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace loadstone {

// Members may be stored or deflated. Each is checked against its checksum.
void for_each_zip_member(std::string_view archive,
                         FunctionRef<void(std::string_view name, std::string_view content)> visit);
// Unpacks only the members whose names fit a pattern of `matches`.
void for_each_zip_member(std::string_view archive, std::string_view names,
                         FunctionRef<void(std::string_view name, std::string_view content)> visit);

// Writes members uncompressed, up to 4 GB in all.
class ZipWriter {
 public:
  void add(std::string_view name, std::string_view content);
  std::string finish();

 private:
  std::string members_;
  std::string directory_;
  uint64_t count_ = 0;
};

}  // namespace loadstone
