#include "doctor/message/load_failure.h"

#include "base/strings.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {

std::string LoadFailure::library_name() const {
  return library.empty() ? "" : std::string(trim(base_name(library[0])));
}

std::string LoadFailure::failed_name() const { return library.empty() ? base_name(crashed_module) : library_name(); }

bool LoadFailure::is(std::string_view names) const { return reason != nullptr && matches(reason->name, names); }

}  // namespace loadstone::doctor
