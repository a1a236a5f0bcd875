#include "doctor/target/load_failure.h"

#include "base/strings.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {

std::string LoadFailure::library_name() const {
  return library.empty() ? "" : std::string(trim(base_name(library[0])));
}

}  // namespace loadstone::doctor
