#include "doctor/probe/probe_verdict.h"

#include "base/format.h"
#include "doctor/message/pasted_error.h"
#include "doctor/rules/reported_failure.h"

namespace loadstone::doctor {
namespace {

bool is_part_of(const Culprit& culprit, const RealLoad& load) {
  const Dependency& dependency = load.dependency;
  return culprit.simulation == dependency.simulation_index &&
         (culprit.link == dependency.link_index ||
          dependency.process().start_of(culprit.link) == dependency.link_index);
}

// These faults show only after the load.
bool outlasts_a_load(const Problem& problem) {
  return problem.kind == Kind::OldVcRuntime || problem.kind == Kind::Shadowed || problem.kind == Kind::GpuDriver ||
         problem.kind == Kind::PackageConflict ||
         (problem.kind == Kind::WrongVersion && problem.headline.ends_with(" will fail."));
}

bool is_disproved(const Problem& problem, const std::vector<RealLoad>& loads, const LoadFailure& failure) {
  const auto succeeded = [](const RealLoad& load) { return load.error.empty() && load.conclusive; };
  if (problem.kind == Kind::ReportedFailure)
    return failure.reason->of_the_load && !loads.empty() && std::ranges::all_of(loads, succeeded);
  return !outlasts_a_load(problem) && std::ranges::all_of(problem.culprits, [&](const Culprit& culprit) {
    return std::ranges::any_of(loads,
                               [&](const RealLoad& load) { return succeeded(load) && is_part_of(culprit, load); });
  });
}

// A library is reported once, so the problem for this load may stand under another.
bool accounts_for(const Problem& problem, const RealLoad& load, const std::optional<LoadFailure>& failure) {
  if (problem.kind == Kind::OldVcRuntime) return problem.is_error();
  if (!problem.reason.empty()) return failure && failure->is(problem.reason);
  const Process& process = load.dependency.process();
  if (!process.fails(load.dependency.link_index) && !load.dependency.link().broken()) return false;
  return std::ranges::any_of(problem.culprits, [&](const Culprit& culprit) {
    return (is_part_of(culprit, load) && !outlasts_a_load(problem)) ||
           std::ranges::any_of(process.links, [&](const Link& link) {
             return link.broken() && !link.optional && link.name == culprit.library;
           });
  });
}

Problem unforeseen_failure(const Machine& machine, const RealLoad& load, std::optional<LoadFailure> failure) {
  const bool is_clause = load.error.starts_with("the ") || load.error.starts_with("it ");
  Problem problem{Kind::ProbeFailed,
                  Severity::Warning,
                  message("{} does not load.", load.dependency.library()),
                  {load.dependency.culprit()},
                  message("Its files are in order, but in a real load {}{}.",
                          is_clause ? "" : "the system says: ", trim(load.error, ".")),
                  "ask whoever supplies it. The cause is likely in code that runs while loading, in this library or "
                  "one that it needs"};
  problem.general = true;
  if (!failure || failure->is("unknown")) return problem;
  if (failure->library.empty()) failure->library = {load.dependency.library()};
  problem.message += message(" That means that {}.", failure->reason->meaning);
  problem.likely_causes = likely_causes(machine, *failure);
  problem.fix = "if none of these applies, ask whoever supplies it";
  return problem;
}

}  // namespace

void apply_real_loads(const Machine& machine, const std::vector<RealLoad>& loads, Diagnosis& diagnosis) {
  std::vector<Problem>& problems = diagnosis.problems;
  for (Problem& problem : problems) {
    if (!problem.is_error() || !is_disproved(problem, loads, diagnosis.application.failure)) continue;
    problem.severity = Severity::Warning;
    problem.headline = replace_all(problem.headline, " will not ", " may not ");
  }
  for (const RealLoad& load : loads) {
    if (load.error.empty()) continue;
    std::optional<LoadFailure> failure = read_pasted_error(load.output);
    if (!failure) failure = read_pasted_error(load.error);
    const bool certain = load.conclusive && !load.dependency.link().optional;
    bool accounted = false;
    for (Problem& problem : problems) {
      if (!accounts_for(problem, load, failure)) continue;
      accounted = true;
      if (certain && !problem.is_error()) problem.confirm();
    }
    if (accounted) continue;
    problems.push_back(unforeseen_failure(machine, load, failure));
    if (certain) problems.back().confirm();
  }
  std::ranges::stable_partition(problems, &Problem::is_error);
}

}  // namespace loadstone::doctor
