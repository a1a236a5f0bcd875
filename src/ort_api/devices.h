// The devices that clients may choose among: the CPU, CUDA's GPUs, and then those of the registered plug-ins.
#pragma once

#include "loadstone/device.h"
#include "ort_api/hardware.h"
#include "ort_api/memory.h"

namespace loadstone::ort_api {

class PluginFactory;

// OrtEpDevice: a piece of hardware, with a provider that can use it.
struct ProviderDevice {
  std::string provider;
  std::string vendor;
  const HardwareDevice* hardware = nullptr;
  KeyValuePairs metadata;
  KeyValuePairs options;
  // Each may be null. A plug-in owns its own, and may tell them by their addresses.
  const MemoryInfo* memory = nullptr;
  const MemoryInfo* pinned_memory = nullptr;
  const MemoryInfo* weight_memory = nullptr;
  PluginFactory* plugin = nullptr;  // Null for ours.

  // Null if it has none of that kind. Without any of its own, the default is the host's.
  const MemoryInfo* memory_of_type(DeviceMemoryType type) const;
  std::unique_ptr<Stream> make_stream(const KeyValuePairs* stream_options) const;
};

// It keeps a plug-in loaded.
using DeviceHandle = std::shared_ptr<const ProviderDevice>;

const ProviderDevice& cpu_device();
// The first call starts CUDA.
const std::vector<const ProviderDevice*>& built_in_devices();

struct SessionHandle;
// The one that stands for a device of the session. Null is the host.
const ProviderDevice* provider_device_of(const SessionHandle& handle, const Device* device);

}  // namespace loadstone::ort_api
