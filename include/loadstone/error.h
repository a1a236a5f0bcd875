#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "loadstone/export.h"

namespace loadstone {

// The numbers are those of ONNX Runtime's OrtErrorCode.
enum class ErrorCode {
  Fail = 1,
  InvalidArgument = 2,
  NoSuchFile = 3,
  RuntimeException = 6,
  InvalidProtobuf = 7,
  NotImplemented = 9,
  InvalidGraph = 10,
  ProviderFail = 11,
  LoadCancelled = 12,
  NeedsCompilation = 13,
  NotFound = 14,
};

// Every failure that Loadstone reports. The message says what was found, what was expected and what to do.
class LOADSTONE_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message);
  Error(const Error&) = default;
  Error& operator=(const Error&) = default;
  ~Error() override;

  ErrorCode code() const noexcept { return code_; }

  // The same error with "`place`: " before its message.
  Error within(std::string_view place) const;

 private:
  ErrorCode code_;
};

}  // namespace loadstone
