#include "runtime/provider_requests.h"

#include "base/format.h"
#include "base/platform/process.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "loadstone/inspect.h"
#include "loadstone/log.h"

namespace loadstone {

std::vector<std::string> available_providers() { return {std::string(kCpuProviderName)}; }

std::vector<std::shared_ptr<const Provider>> accelerators_for(const SessionOptions& options) {
  std::vector<std::string> unavailable;
  std::vector<std::string> unused_options;
  for (const std::string& name : options.providers) {
    // The CPU takes every node, so nothing after it would get one.
    if (lower_case(name) == "cpu" || name == kCpuProviderName) break;
    add_once(unavailable, in_quotes(name));
    const auto given = options.provider_options.find(name);
    if (given == options.provider_options.end()) continue;
    for (const auto& [key, value] : given->second) add_once(unused_options, in_quotes(key));
  }
  if (unavailable.empty()) return {};

  const std::string problem = message("{} {} not available in this build of Loadstone", join_words(unavailable),
                                      unavailable.size() == 1 ? "is" : "are");
  if (platform::environment_variable("LOADSTONE_STRICT_PROVIDER") == "1") {
    fail(ErrorCode::ProviderFail,
         "{}, and LOADSTONE_STRICT_PROVIDER=1 forbids the CPU instead. Ask for the CPU, or unset it.", problem);
  }
  std::string warning = problem + ", so the model runs on the CPU.";
  if (!unused_options.empty()) warning += message(" These options have no effect: {}.", join_words(unused_options));
  if (options.on_warning) {
    options.on_warning(warning);
  } else {
    Logger().write(LogLevel::Warning, warning);
  }
  return {};
}

}  // namespace loadstone
