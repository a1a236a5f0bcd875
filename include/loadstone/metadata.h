#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace loadstone {

// Where a weight lies outside its model's file.
struct ExternalLocation {
  std::string file;  // Relative to the model's folder.
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

// What a model file says about itself.
struct ModelMetadata {
  int64_t ir_version = 0;
  std::map<std::string, int64_t> opsets;  // By domain. The standard's default domain is "ai.onnx".
  std::string producer_name;
  std::string producer_version;
  std::string graph_name;
  std::string domain;
  std::string description;
  int64_t version = 0;
  std::map<std::string, std::string> properties;
  std::string graph_description;
  std::vector<std::string> external_files;  // As the model names them.
};

}  // namespace loadstone
