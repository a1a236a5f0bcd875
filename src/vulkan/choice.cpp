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

  const auto is_nvidia = [&](size_t i) { return devices[i].vendor_id == kNvidia; };
  const bool only_nvidia = request.counts_as_cuda && std::ranges::any_of(candidates, is_nvidia);
  if (only_nvidia) {
    std::erase_if(candidates, std::not_fn(is_nvidia));
  } else {
    std::ranges::stable_sort(candidates, {},
                             [&](size_t i) { return std::pair(!devices[i].refusal.empty(), devices[i].kind); });
  }
  // A name that fits one device overrules the program's number.
  const int64_t number = is_named && candidates.size() == 1 ? 0 : request.number;
  if (number < 0 || number >= std::ssize(candidates)) {
    fail(ErrorCode::ProviderFail, "device {} was asked for, but the {}GPUs are numbered from 0 to {}", number,
         only_nvidia ? "NVIDIA " : "", candidates.size() - 1);
  }
  const size_t chosen = candidates[static_cast<size_t>(number)];
  if (!devices[chosen].refusal.empty())
    fail(ErrorCode::ProviderFail, "{} cannot be used: {}", in_quotes(devices[chosen].name), devices[chosen].refusal);
  return chosen;
}

}  // namespace loadstone::vulkan
