#include "ort_api/status.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

constinit Status out_of_memory = {ErrorCode::Fail, "Loadstone ran out of memory."};

}  // namespace

Status* make_status(ErrorCode code, std::string_view text, std::string_view prefix) noexcept {
  const std::string_view separator = prefix.empty() ? "" : ": ";
  void* memory = std::malloc(sizeof(Status) + prefix.size() + separator.size() + text.size() + 1);
  if (memory == nullptr) return &out_of_memory;
  char* const start = static_cast<char*>(memory) + sizeof(Status);
  char* end = start;
  for (const std::string_view part : {prefix, separator, text}) end = std::ranges::copy(part, end).out;
  *end = '\0';
  return new (memory) Status{code, start};
}

void release_status(Status* status) noexcept {
  if (status != &out_of_memory) std::free(status);
}

Status* status_of_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return make_status(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::length_error&) {
    return make_status(ErrorCode::InvalidArgument, "a size or count is too large for any memory.");
  } catch (const std::exception& error) {
    return make_status(ErrorCode::RuntimeException, error.what());
  } catch (...) {
    return make_status(ErrorCode::RuntimeException, "an exception of an unknown type was thrown.");
  }
}

void throw_if_failed(Status* status) {
  const std::unique_ptr<Status, void (*)(Status*)> owner(status, release_status);
  if (status != nullptr && status->code != ErrorCode{}) throw Error(status->code, status->text);
}

void add_status_functions(Table& table) {
  table.add<Slot::CreateStatus>(
      [](ErrorCode code, const char* text) { return make_status(code, text != nullptr ? text : ""); });
  table.add<Slot::GetErrorCode>([](const Status& status) { return status.code; });
  table.add<Slot::GetErrorMessage>([](const Status* status) { return status != nullptr ? status->text : ""; });
  table.add<Slot::ReleaseStatus>([](Status* status) { release_status(status); });
}

}  // namespace loadstone::ort_api
