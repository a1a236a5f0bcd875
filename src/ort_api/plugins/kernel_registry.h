// The kernels that a plug-in registers for single nodes.
#pragma once

#include "ort_api/plugins/abi.h"
#include "ort_api/plugins/schemas.h"

namespace loadstone::ort_api {

// OrtKernelDef, and its builder.
struct KernelDefinition {
  std::string op_type;
  std::string domain;
  std::string provider;
  int first_version = 1;
  int last_version = INT32_MAX;
  std::map<std::string, std::vector<ElementType>> types;  // By the name of a constraint, or of an operand.
  std::map<size_t, MemoryType> input_memory;
  std::map<size_t, MemoryType> output_memory;
  std::map<size_t, size_t> aliases;  // For an output, the input whose memory it may share.

  bool takes_on_host(size_t input) const;
  bool makes_on_host(size_t output) const;
};

// OrtKernelRegistry.
struct KernelRegistry {
  struct Entry {
    KernelDefinition definition;
    CreateKernelFunction create;
    void* state;
  };

  // Null if there is none for the node's version and types.
  const Entry* find(const NodeDescription& node, Schemas& schemas) const;

  std::multimap<std::string, Entry> entries;  // By the operator's type.
};

}  // namespace loadstone::ort_api
