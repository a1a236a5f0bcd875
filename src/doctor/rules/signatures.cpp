// Unsigned files, under a policy of Windows that blocks them.
#include "base/format.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/evidence.h"

namespace loadstone::doctor {

void check_signatures(const Evidence& evidence, std::vector<Problem>& problems) {
  const Machine& machine = evidence.machine;
  if (!machine.windows() || evidence.simulations.empty()) return;
  const bool enforced = !machine.clean && machine.control_key("CI\\Policy")["verifiedandreputablepolicystate"] == "1";
  if (!enforced && !evidence.application.failure.is("blocked")) return;

  // The policy also lets through an unsigned file that is well known, so only a message makes this certain.
  Problem problem{.kind = Kind::LoaderPolicy, .severity = Severity::Warning, .reason = "blocked"};
  evidence.for_each_dependency([&](const Dependency& dependency) {
    const Module* module = dependency.module();
    if (module == nullptr || module->binary == nullptr || module->system || module->binary->has_signature ||
        machine.protects(module->path))
      return;
    const std::string failed = evidence.application.failure.library_name();
    const auto place = same_library(dependency.library(), failed) ? problem.culprits.begin() : problem.culprits.end();
    problem.culprits.insert(place, dependency.culprit({module->path}));
  });
  if (problem.culprits.empty()) return;
  problem.headline = message("{} may not load (error 4551).", problem.culprits[0].library);
  problem.message =
      message("{} blocks files that have no signature and no reputation. These have no signature:",
              enforced ? "Smart App Control is on, and" : "Smart App Control, or your organization's policy,");
  problem.fix =
      "use a signed build, or sign them with a trusted certificate. An organization's administrator can allow "
      "them. Smart App Control makes no exceptions, and can only be turned off, in Windows Security";
  problems.push_back(std::move(problem));
}

}  // namespace loadstone::doctor
