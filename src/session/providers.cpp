// The providers of this build, and what callers may ask about them without a session.
#include "cuda/provider.h"
#include "gpu/provider.h"
#include "loadstone/inspect.h"
#include "runtime/cpu/cpu_provider.h"
#include "session/provider_requests.h"
#include "vulkan/provider.h"

namespace loadstone {

const ProviderRegistry& built_in_providers() {
  static const ProviderRegistry* const kRegistry = [] {
    auto* registry = new ProviderRegistry;
    registry->add(cuda::provider_definition());
    registry->add(vulkan::provider_definition());
    return registry;
  }();
  return *kRegistry;
}

std::optional<std::string> full_provider_name(std::string_view name) {
  const std::optional<ProviderRegistry::Entry> entry = built_in_providers().find(name);
  return entry ? std::optional(entry->full_name()) : std::nullopt;
}

std::vector<std::string> available_providers() {
  std::vector<std::string> names;
  for (const ProviderDefinition& definition : built_in_providers().definitions()) {
    if (!definition.is_available || definition.is_available()) names.push_back(definition.name + "ExecutionProvider");
  }
  names.emplace_back(cpu::CpuProvider().name());
  return names;
}

std::shared_ptr<const Device> find_device(std::string_view provider, const ProviderOptions& options) {
  const std::optional<ProviderRegistry::Entry> entry = built_in_providers().find(provider);
  if (!entry) return nullptr;
  for (const ProviderDefinition* definition : built_in_providers().definitions_serving(*entry)) {
    if (!definition->find_device) continue;
    const ProviderRequest request = ProviderRegistry::parse(*entry, options);
    try {
      if (auto device = definition->find_device(request)) return device;
    } catch (const Error&) {
      continue;
    }
  }
  return nullptr;
}

std::shared_ptr<const Device> open_cuda_device(int64_t number) { return cuda::open_device(number); }

std::string_view name_of(GpuInfo::Kind kind) {
  return std::array{"discrete", "integrated", "virtual", "software"}[static_cast<size_t>(kind)];
}

std::string_view name_of(NodePlacement::Site site) {
  return std::array{"gpu", "shapes", "cpu"}[static_cast<size_t>(site)];
}

GpuSurvey survey_gpus() { return vulkan::survey(); }

CudaSurvey survey_cuda() { return cuda::survey(); }

std::vector<std::string> gpu_operators() { return gpu::operator_names(); }

}  // namespace loadstone
