#pragma once

#include "ops/operator.h"

namespace loadstone {

// The length of STFT's frames, from its operands.
int64_t frame_length_of_stft(const Operands& operands);

}  // namespace loadstone
