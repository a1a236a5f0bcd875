// The numbers that the 4-bit codes of bitsandbytes stand for, as shares of a block's greatest magnitude.
#pragma once

#include <array>

namespace loadstone {

inline constexpr std::array<std::array<float, 16>, 2> kNibbleLevels = {{
    // FP4
    {0, 1 / 192.F, 2 / 3.F, 1, 1 / 3.F, 0.5F, 1 / 6.F, 0.25F, -0.F, -1 / 192.F, -2 / 3.F, -1, -1 / 3.F, -0.5F, -1 / 6.F,
     -0.25F},
    // NF4, the quantiles of a normal distribution from the QLoRA paper.
    {-1, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F, 0, 0.0795803F, 0.1609302F,
     0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1},
}};

}  // namespace loadstone
