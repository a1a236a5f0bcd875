#include "doctor/rules/reported_failure.h"

#include "base/format.h"
#include "base/utf8.h"
#include "doctor/binary/symbol_names.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"
#include "doctor/rules/shell.h"

namespace loadstone::doctor {
namespace {

constexpr size_t kMostCauses = 5;

// Whether it is about the very library or symbol that the message misses.
bool names_the_same(const Problem& problem, const LoadFailure& failure) {
  const auto is_absent = [&](const Culprit& culprit) { return same_library(culprit.library, failure.absent); };
  return has(problem.symbols, failure.undefined) || std::ranges::any_of(problem.culprits, is_absent);
}

std::string filled(std::string_view text, const LoadFailure& failure) {
  const std::string library = failure.failed_name().empty() ? "the library" : failure.failed_name();
  const std::string& symbol = failure.symbol.empty() ? failure.undefined : failure.symbol;
  std::string result = replace_all(text, "{symbol}", symbol.empty() ? "the symbol" : readable_symbol(symbol));
  result = replace_all(result, "{absent}", failure.absent.empty() ? "{library}" : failure.absent);
  return replace_all(result, "{library}", library);
}

// The command that examines the failure on the machine that printed it.
void advise_examination(const Machine& machine, const LoadFailure& failure, Problem& problem) {
  const System system = failure.system.value_or(machine.system);
  const Spellings& named = failure.library.empty() ? failure.program : failure.library;
  const bool by_path = !named.empty() && matches(named[0], "/*|?:\\*|?:/*");
  problem.fix = "to know which, run doctor on the machine that printed the message";
  if (!by_path) {
    problem.fix +=
        failure.host == HostKind::Python ? ", with its Python environment active" : ", in the application's folder";
    problem.fix += ", and paste the message";
  }
  problem.commands = {by_path ? shell_command(system, {"loadstone", "doctor", named[0]})
                              : "loadstone doctor --error -"};
}

}  // namespace

bool explains(const Problem& problem, const LoadFailure& failure) {
  if (!problem.reason.empty()) return failure.is(problem.reason) || failure.is("unknown");
  if (!matches(kKindNames[static_cast<int>(problem.kind)], failure.reason->kinds)) return false;
  // A library for another C library misses that one's files and symbols, and is itself the culprit.
  if (problem.kind == Kind::LoaderPolicy) return true;
  const bool names_one =
      failure.is("not-found") ? !failure.absent.empty() : !failure.undefined.empty() && failure.system == System::Linux;
  return !names_one || names_the_same(problem, failure);
}

void weigh_failure(const LoadFailure& failure, std::vector<Problem>& problems) {
  if (failure.reason == nullptr) return;
  const bool explained = std::ranges::any_of(
      problems, [&](const Problem& problem) { return problem.is_error() && explains(problem, failure); });
  for (Problem& problem : problems) {
    const bool is_the_one = failure.is(problem.reason) || names_the_same(problem, failure);
    if (!explained && is_the_one && explains(problem, failure)) problem.confirm();
  }
  std::ranges::stable_sort(problems, {}, [&](const Problem& problem) {
    return !problem.is_error() ? 2 : explains(problem, failure) ? 0 : 1;
  });
}

std::vector<LikelyCause> likely_causes(const Machine& machine, const LoadFailure& failure) {
  const System system = failure.system.value_or(machine.system);
  const Identity identity = identify(failure.failed_name());
  const std::string_view host = failure.host ? kHostNames[static_cast<int>(*failure.host)] : "any";
  const std::string where = message("{} {} {}", lower_case(system_name(system)), host, identity.stem);

  std::vector<LikelyCause> found;
  const std::string& absent = failure.absent.empty() && !failure.asked_by_ort ? failure.failed_name() : failure.absent;
  if (const std::optional<LikelyCause> known = known_cause(machine, system, absent, failure)) found.push_back(*known);
  for (const Cause& cause : causes()) {
    if (!matches(failure.reason->name, cause.reasons) || !matches(where, cause.where)) continue;
    const bool is_recent = identity.role() == Role::VisualCpp && failure.crashed_version >= kRuntimeForConstantMutex;
    if (cause.kind == "old-vc-runtime" && is_recent) continue;
    const LikelyCause next{std::string(cause.kind), filled(cause.text, failure), filled(cause.check, failure),
                           filled(cause.fix, failure)};
    // A cause may be listed again for a wider case, later.
    const auto repeats = [&](const LikelyCause& other) {
      return other.text.starts_with(next.text) || (other.kind == next.kind && next.kind == "old-vc-runtime");
    };
    if (found.size() < kMostCauses && std::ranges::none_of(found, repeats)) found.push_back(next);
  }
  return found;
}

void answer_failure(const Evidence& evidence, const std::vector<std::string>& arguments,
                    std::vector<Problem>& problems) {
  const LoadFailure& failure = evidence.application.failure;
  if (!problems.empty() && problems[0].is_error() && explains(problems[0], failure)) return;
  const std::string name = failure.failed_name();
  Problem problem{.kind = Kind::ReportedFailure,
                  .headline = message("{} {}.", name.empty() ? "A library" : name,
                                      failure.is("crash")           ? "crashed"
                                      : failure.reason->of_the_load ? "failed to load"
                                                                    : "failed"),
                  .culprits = {{name}},
                  .message = message("The message means that {}. ", failure.reason->meaning),
                  .likely_causes = likely_causes(evidence.machine, failure)};
  if (failure.crashed_version.known())
    problem.message += message("Its version is {}. ", failure.crashed_version.first(2));
  if (arguments.empty()) {
    problem.message += "Its files are not here, so the cause is not certain.";
    advise_examination(evidence.machine, failure, problem);
  } else {
    problem.message += message(
        "The files here do not show why. The message may be from another machine, user or {}, or from before a change.",
        evidence.machine.path_name());
    problem.fix = "try a real load, as the same user and in the same shell as the program";
    std::vector<std::string> words{"loadstone", "doctor"};
    words.insert(words.end(), arguments.begin(), arguments.end());
    std::erase(words, "--clean");
    words.emplace_back("--probe");
    problem.commands = {evidence.command(words)};
    if (!evidence.machine.clean) {
      problem.fix += ". If it fails only on other machines, --clean shows what they lack";
      words.back() = "--clean";
      problem.commands.push_back(evidence.command(words));
    }
  }
  problems.insert(problems.begin(), std::move(problem));
}

}  // namespace loadstone::doctor
