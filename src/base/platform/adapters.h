// The machine's GPUs and NPUs, as the operating system lists them. No vendor's runtime is started.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace loadstone::platform {

struct Adapter {
  bool is_npu = false;
  bool is_software = false;
  uint32_t vendor_id = 0;  // On the PCI bus.
  uint32_t device_id = 0;
  std::optional<bool> is_discrete;

  // Only Linux gives these.
  std::string bus_address;  // Such as "0000:65:00.0".
  int64_t card = -1;        // As in /dev/dri/card0.

  // Only DXGI gives these.
  std::string description;
  uint64_t luid = 0;
  uint64_t memory_bytes = 0;
  int64_t performance_rank = -1;  // 0 for the one that Windows takes for high performance.
};

// GPUs come first: on Windows in DXGI's order, and on Linux in that of the bus. macOS gives none.
std::vector<Adapter> list_adapters();

// Those of a Linux whose sysfs is at `root`.
std::vector<Adapter> list_adapters_in_sysfs(const std::filesystem::path& root);

// For an ID3D12CommandQueue. 0 for null, and on other systems than Windows.
uint64_t luid_of_command_queue(void* queue);

}  // namespace loadstone::platform
