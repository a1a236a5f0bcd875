// Facts about a model, and about this library.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "loadstone/export.h"
#include "loadstone/gpu.h"
#include "loadstone/metadata.h"
#include "loadstone/options.h"
#include "loadstone/value_type.h"

namespace loadstone {

struct NodeSummary {
  std::string name;
  std::string op_type;
  std::vector<std::string> outputs;
};

struct ModelSummary {
  ModelMetadata metadata;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  int64_t file_bytes = 0;
  int64_t weight_count = 0;  // Elements, including those in external data.
  int64_t weight_bytes = 0;
  std::map<std::string, int64_t> operator_counts;  // As in the file, with subgraphs.
  std::vector<std::string> missing_operators;
  std::string refusal;             // Why a session would refuse the model. Empty if it would not.
  std::vector<NodeSummary> nodes;  // Of the main graph, in an order in which they can run.
};

// Reads no weights. Throws only if the file cannot be read as a model.
LOADSTONE_API ModelSummary inspect_model(const std::filesystem::path& model);

// Reads nothing else, and so leaves `external_files` empty.
LOADSTONE_API ModelMetadata read_metadata(const std::filesystem::path& model);
LOADSTONE_API ModelMetadata read_metadata_from_bytes(std::span<const std::byte> model);

// Where a session with these options would run each node. It uploads nothing.
LOADSTONE_API Placement place_model(const std::filesystem::path& model, const SessionOptions& options);

LOADSTONE_API std::string_view version();

// The kernels in use: "avx512", "avx2", "sse2", "neon" or "plain". Throws if LOADSTONE_ISA is none of this build's.
LOADSTONE_API std::string_view instruction_set();

// "CUDAExecutionProvider" for "cuda", and so for each of our providers and ONNX Runtime's. Empty for any other name.
LOADSTONE_API std::optional<std::string> full_provider_name(std::string_view name);

// Opens Vulkan's loader, to see whether there is a GPU. CUDA is listed if NVIDIA's driver loads, and is not started.
LOADSTONE_API std::vector<std::string> available_providers();

// Of tensors, packed weights and workspaces on the host, over the whole process. Sizes are in bytes.
struct MemoryStatistics {
  int64_t in_use = 0;
  int64_t peak = 0;
  int64_t allocations = 0;
  int64_t largest_allocation = 0;
};

LOADSTONE_API MemoryStatistics memory_statistics();

// Outside the default domain, an operator is spelled "domain.Name".
LOADSTONE_API std::vector<std::string> supported_operators();

}  // namespace loadstone
