// Which values of a 16-bit model a device keeps in 16 bits.
//
// The optimizer has made such a model float32, and all arithmetic stays so. A value is stored in its 16-bit type if
// that loses nothing, as for a copy of an input, or if it only goes on to be a factor of products, convolutions and
// attention. What a sum, a norm, a softmax or any elementwise function reads keeps float32's range and digits, and so
// does the result of a reduction.
#pragma once

#include <unordered_map>

#include "runtime/provider.h"

namespace loadstone {

// `claims` has the nodes that run on the device. The result has only the float32 variables that are stored otherwise.
std::unordered_map<const Variable*, ElementType> choose_storage_types(
    const Graph& partition, const Registry& registry, const std::unordered_map<const Node*, Claim>& claims);

}  // namespace loadstone
