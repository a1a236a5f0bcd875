#include "vulkan/choice.h"

#include <algorithm>
#include <functional>

#include "base/format.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace loadstone::vulkan {
namespace {

std::string names_of(std::span<const GpuInfo> devices) {
  std::vector<std::string> names;
  for (const GpuInfo& device : devices) names.push_back(in_quotes(device.name));
  return join_words(names);
}

size_t choose_as_dxgi(std::span<const GpuInfo> devices, const DeviceRequest& request) {
  using Power = DeviceRequest::Power;
  std::vector<platform::Adapter> adapters = request.dxgi_adapters;
  std::erase_if(adapters, [&](const platform::Adapter& one) {
    return one.is_npu || (one.is_software && request.power != Power::Any);
  });
  if (request.power != Power::Any) {
    std::ranges::stable_sort(adapters, {}, [](const platform::Adapter& one) {
      return std::pair(one.performance_rank, one.is_discrete != true);
    });
    if (request.power == Power::Low) std::ranges::reverse(adapters);
  }
  if (request.number >= std::ssize(adapters))
    fail(ErrorCode::ProviderFail, "device {} was asked for, but DXGI lists only {}", request.number, adapters.size());
  const platform::Adapter& adapter = adapters[static_cast<size_t>(request.number)];
  const auto same = std::ranges::find(devices, adapter.luid, &GpuInfo::luid);
  if (same == devices.end() || adapter.is_software)
    fail(ErrorCode::ProviderFail, "DXGI's device {}, {}, is no GPU with a Vulkan driver", request.number,
         in_quotes(adapter.description));
  return static_cast<size_t>(same - devices.begin());
}

size_t if_usable(std::span<const GpuInfo> devices, size_t chosen) {
  if (!devices[chosen].refusal.empty())
    fail(ErrorCode::ProviderFail, "{} cannot be used: {}", in_quotes(devices[chosen].name), devices[chosen].refusal);
  return chosen;
}

}  // namespace

size_t choose_device(std::span<const GpuInfo> devices, const DeviceRequest& request, std::string_view driver_advice) {
  if (devices.empty()) fail(ErrorCode::ProviderFail, "Vulkan finds no device. {}", driver_advice);
  const bool is_named = !request.name.empty();
  std::vector<size_t> candidates;
  for (size_t i = 0; i < devices.size(); ++i) {
    if (is_named ? contains(lower_case(devices[i].name), lower_case(request.name))
                 : devices[i].kind != GpuInfo::Kind::Software)
      candidates.push_back(i);
  }
  if (candidates.empty() && is_named) {
    fail(ErrorCode::ProviderFail, "no Vulkan device has {} in its name. It finds {}", in_quotes(request.name),
         names_of(devices));
  }
  if (candidates.empty()) {
    fail(ErrorCode::ProviderFail, "Vulkan finds only software, {}, which is slower than the CPU. {}", names_of(devices),
         driver_advice);
  }

  // A driver may not tell which adapter its device is.
  const auto is_listed = [&](size_t i) {
    return devices[i].luid != 0 &&
           std::ranges::count(request.dxgi_adapters, devices[i].luid, &platform::Adapter::luid) > 0;
  };
  if (!is_named && std::ranges::any_of(candidates, is_listed))
    return if_usable(devices, choose_as_dxgi(devices, request));

  const auto is_nvidia = [&](size_t i) { return devices[i].vendor_id == kNvidia; };
  const bool only_nvidia = request.counts_as_cuda && std::ranges::any_of(candidates, is_nvidia);
  if (only_nvidia) {
    std::erase_if(candidates, std::not_fn(is_nvidia));
  } else {
    std::ranges::stable_sort(candidates, {}, [&](size_t i) {
      const bool saves_power =
          request.power == DeviceRequest::Power::Low && devices[i].kind == GpuInfo::Kind::Integrated;
      return std::tuple(!devices[i].refusal.empty(), !saves_power, devices[i].kind);
    });
  }
  // A name that fits one device overrules the program's number.
  const int64_t number = is_named && candidates.size() == 1 ? 0 : request.number;
  if (number < 0 || number >= std::ssize(candidates)) {
    fail(ErrorCode::ProviderFail, "device {} was asked for, but the {}GPUs are numbered from 0 to {}", number,
         only_nvidia ? "NVIDIA " : "", candidates.size() - 1);
  }
  return if_usable(devices, candidates[static_cast<size_t>(number)]);
}

}  // namespace loadstone::vulkan
