// The way into NVIDIA's driver. It is opened here and nowhere else, so the library does not import it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cuda/driver/api.h"
#include "gpu/origin.h"
#include "loadstone/gpu.h"

namespace loadstone::cuda {

// The CUDA release that the driver supports, such as "12.4". It does not start CUDA, so the process may still fork.
// Throws ErrorCode::ProviderFail with the reason if there is no driver that will do.
std::string driver_version();

// CUDA, once it is started. It is never stopped.
class Driver {
 public:
  // Throws ErrorCode::ProviderFail with the reason if CUDA does not start, or was started before a fork.
  static const Driver& started();

  const Functions& functions() const { return functions_; }
  const gpu::Origin& origin() const { return origin_; }
  // By ordinal.
  const std::vector<CudaGpuInfo>& devices() const { return devices_; }

  // Throws unless the result is success. `doing` is like "creating a stream".
  void check(Result result, std::string_view doing) const;
  int device_handle(int ordinal) const;
  int property(int ordinal, DeviceProperty which) const;
  // Such as 86.
  int capability(int ordinal) const;

 private:
  Driver();
  CudaGpuInfo describe(int ordinal) const;

  Functions functions_;
  gpu::Origin origin_;
  std::vector<CudaGpuInfo> devices_;
};

}  // namespace loadstone::cuda
