#include "ort_api/custom/library.h"

#include "base/format.h"
#include "base/platform/dynamic_library.h"
#include "base/platform/files.h"
#include "doctor/failed_load.h"

namespace loadstone::ort_api {

Library open_library(const std::string& name) {
  if (name.empty()) fail_argument("the name of the library is empty.");
  // Windows then looks beside the library for what it imports. That flag is defined only for a full path.
  constexpr uint32_t kAlteredSearchPath = 8;
  const std::filesystem::path path = platform::path_from_text(name);
  const std::string file = path.has_parent_path() ? platform::text_of_path(std::filesystem::absolute(path)) : name;
  const platform::LoadResult result = platform::load_library(file, {path.has_parent_path() ? kAlteredSearchPath : 0});
  if (result.handle != nullptr) return {result.handle, platform::unload_library};
  fail(ErrorCode::Fail, "{} did not load ({}).\n{}", printable(name), printable(result.error),
       doctor::explain_failed_load(file));
}

}  // namespace loadstone::ort_api
