// The system's list of GPUs and NPUs, and the choice that a request for DirectML makes from it.
#include "base/platform/adapters.h"

#include <gtest/gtest.h>

#include "loadstone/error.h"
#include "vulkan/choice.h"

namespace loadstone::vulkan {
namespace {

// A laptop whose display hangs on the integrated GPU. Vulkan lists them the other way round.
DeviceRequest laptop(int64_t number, DeviceRequest::Power power = DeviceRequest::Power::Any) {
  return {.number = number,
          .power = power,
          .dxgi_adapters = {{.description = "Integrated", .luid = 11, .performance_rank = 1},
                            {.description = "Discrete", .luid = 22, .performance_rank = 0},
                            {.is_software = true, .description = "Basic Render", .luid = 33, .performance_rank = 2}}};
}

std::string chosen_for(const DeviceRequest& request, bool tells_adapters = true) {
  std::vector<GpuInfo> devices = {{.name = "Discrete"}, {.name = "Integrated"}};
  devices[0].kind = GpuInfo::Kind::Discrete;
  devices[1].kind = GpuInfo::Kind::Integrated;
  devices[0].luid = tells_adapters ? 22 : 0;
  devices[1].luid = tells_adapters ? 11 : 0;
  try {
    return devices[choose_device(devices, request, "")].name;
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(DirectMl, CountsAsDxgiDoes) {
  EXPECT_EQ(chosen_for(laptop(0)), "Integrated");
  EXPECT_EQ(chosen_for(laptop(1)), "Discrete");
  EXPECT_EQ(chosen_for(laptop(2)), "DXGI's device 2, \"Basic Render\", is no GPU with a Vulkan driver");
  EXPECT_EQ(chosen_for(laptop(3)), "device 3 was asked for, but DXGI lists only 3");
}

TEST(DirectMl, FollowsThePreferenceForPower) {
  for (const bool tells_adapters : {true, false}) {
    EXPECT_EQ(chosen_for(laptop(0, DeviceRequest::Power::High), tells_adapters), "Discrete");
    EXPECT_EQ(chosen_for(laptop(0, DeviceRequest::Power::Low), tells_adapters), "Integrated");
  }
}

}  // namespace
}  // namespace loadstone::vulkan
