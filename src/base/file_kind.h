// Tells the files that people mistake for one another, by their first bytes.
#pragma once

#include <string_view>

namespace loadstone {

enum class FileKind {
  Unknown,
  OnnxModel,
  OrtModel,
  OtherModel,  // A graph or weights, in another framework's format.
  Adapter,
  NumpyArray,
  Zip,
  Archive,
  Media,
  Program,
  LfsPointer,
  // The rest are text.
  Markup,
  Json,
  Table,
  Text,
};

struct FileIdentity {
  FileKind kind = FileKind::Unknown;
  std::string_view description;  // It completes "This is ...". Empty for an unknown kind.
};

// The first kilobyte is enough.
FileIdentity identify_file(std::string_view content);

}  // namespace loadstone
