#pragma once

namespace loadstone {

// The release of ONNX Runtime whose interfaces we follow. Clients read it to decide what they may call.
inline constexpr char kOrtRelease[] = "1.31.0";

}  // namespace loadstone
