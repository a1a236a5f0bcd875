#include "loadstone/error.h"

namespace loadstone {

Error::Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

Error::~Error() = default;

Error Error::within(std::string_view place) const { return {code_, std::string(place) + ": " + what()}; }

}  // namespace loadstone
