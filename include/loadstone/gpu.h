// The GPUs of this machine, and what a session does on one.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "loadstone/export.h"

namespace loadstone {

struct GpuInfo {
  // In the order of preference.
  enum class Kind { Discrete, Integrated, Virtual, Software };

  std::string name;
  Kind kind = Kind::Discrete;
  uint32_t vendor_id = 0;  // On the PCI bus.
  std::string vulkan_version;
  int64_t memory_bytes = 0;
  std::string refusal;  // What it lacks. Empty if Loadstone can use it.
  uint64_t luid = 0;    // Windows' number for the adapter. 0 if the driver gives none.
};

// "discrete", "integrated", "virtual" or "software"
LOADSTONE_API std::string_view name_of(GpuInfo::Kind kind);

struct GpuSurvey {
  std::vector<GpuInfo> devices;  // In Vulkan's order.
  std::string absence;           // Why none is a GPU that Loadstone would use unasked. Empty if one is.
};

// Opens Vulkan's loader, and so the drivers.
LOADSTONE_API GpuSurvey survey_gpus();

struct CudaGpuInfo {
  std::string name;
  std::string compute_capability;  // Such as "8.6".
  std::string generation;          // Such as "Ampere".
  int64_t memory_bytes = 0;
  std::string refusal;  // Empty if Loadstone can use it.
};

struct CudaSurvey {
  std::string driver_version;        // The CUDA release that the driver supports, such as "12.4". Empty without one.
  std::vector<CudaGpuInfo> devices;  // By ordinal.
  std::string absence;               // Why Loadstone can use none. Empty if it can.
};

// Starts CUDA, so a child that is forked afterwards cannot use it.
LOADSTONE_API CudaSurvey survey_cuda();

// The operators that can run on a GPU, spelled as in supported_operators().
LOADSTONE_API std::vector<std::string> gpu_operators();

// Where a node runs, once functions such as attention have been recognized.
struct NodePlacement {
  enum class Site { Device, ShapeArithmetic, Cpu };

  std::string name;
  std::string op_type;
  Site site = Site::Cpu;
  std::string reason;           // For Site::Cpu.
  std::string provider;         // For Site::Device.
  bool joins_previous = false;  // A custom provider has it in one group with the node that is listed before it.
};

// "gpu", "shapes" or "cpu"
LOADSTONE_API std::string_view name_of(NodePlacement::Site site);

struct Placement {
  std::string
      device;  // The names of all that were opened. Empty if none was asked for or found: there are no nodes then.
  int64_t parts = 0;  // The partitions of the graph that run on a device.
  std::vector<NodePlacement> nodes;
};

// Totals over a session's runs and devices.
struct DeviceStatistics {
  int64_t submissions = 0;
  int64_t dispatches = 0;
  int64_t recordings = 0;  // One for each partition and each new set of shapes.
  int64_t uploads = 0;     // Tensors, apart from the weights.
  int64_t downloads = 0;
  int64_t weight_bytes = 0;
  int64_t peak_bytes = 0;                  // Of the weights and workspaces together.
  std::map<std::string, int64_t> kernels;  // The launches of each in the plans, counted once for a plan.
};

}  // namespace loadstone
