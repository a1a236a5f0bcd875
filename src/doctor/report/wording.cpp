#include "doctor/report/wording.h"

#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {

std::string_view fix_label(const Problem& problem) {
  if (problem.kind == Kind::ReportedFailure) return "Next:";
  return problem.general ? "Fix: (general, since doctor knows no better)" : "Fix:";
}

std::string verdict_of(const Machine& machine, const Diagnosis& diagnosis) {
  if (!diagnosis.loads()) return diagnosis.problems[0].headline;
  const auto has_kind = [&](Kind kind) {
    return std::ranges::find(diagnosis.problems, kind, &Problem::kind) != diagnosis.problems.end();
  };
  if (has_kind(Kind::ReportedFailure))
    return "A real load succeeds, so the failure in the message does not happen here now.";
  if (has_kind(Kind::ProbeFailed)) return "Doctor found no error in what the program needs.";
  std::vector<std::string> names;
  bool program = false;
  for (const Simulation& simulation : diagnosis.simulations) {
    for (const Link& link : simulation.process.links) {
      const bool is_program = link.timing == Timing::Program && simulation.scenario.requests.empty() &&
                              !simulation.scenario.host.program.empty();
      const bool asked_for =
          link.timing == Timing::Start ||
          (link.timing == Timing::RunTime && contains(link.name, "/") && !contains(link.name, "_shared."));
      if (link.module == kNone || !(is_program || asked_for) ||
          simulation.process.fails(simulation.process.modules[link.module].via))
        continue;
      add_once(names, base_name(link.name));
      program = is_program;
    }
  }
  const char* where = machine.clean ? " on a new machine" : "";
  if (names.empty()) return "Doctor found no error.";
  if (names.size() > 3) return message("{} and {} more will load{}.", names[0], names.size() - 1, where);
  return message("{} will {}{}.", join_words(names), program && names.size() == 1 ? "start" : "load", where);
}

std::string message_under_headline(const Problem& problem) {
  const size_t name = problem.headline.find(" will not ");
  if (name == std::string::npos || !problem.message.starts_with(problem.headline.substr(0, name) + " needs "))
    return problem.message;
  return "It" + problem.message.substr(name);
}

std::string as_sentence(const std::string& text) {
  const bool ends_in_path = text.find_first_of("/\\", text.rfind(' ') + 1) != text.npos;
  return ends_in_path && !text.ends_with(')') ? text : text + ".";
}

std::vector<std::string> copies_in(const Machine& machine, const Problem& problem) {
  std::vector<std::string> paths;
  if (!problem.message.ends_with(':')) return paths;
  for (const Culprit& culprit : problem.culprits) {
    for (const std::string& path : culprit.found) add_once(paths, machine.disk.spell(path));
  }
  return paths;
}

std::string describe_host(const Machine& machine, const Diagnosis& diagnosis) {
  if (diagnosis.simulations.empty()) return "";
  const Host& host = diagnosis.simulations[0].scenario.host;
  const std::string& program = diagnosis.application.host.program;
  return message("Host: {} ({}), {} {}{}{}.", kHostNames[static_cast<int>(host.kind)], host.reason,
                 system_name(machine.system), architecture_name(host.architecture), program.empty() ? "" : ", ",
                 machine.disk.spell(program));
}

bool host_matters(const Diagnosis& diagnosis) {
  return std::ranges::any_of(diagnosis.problems, [](const Problem& problem) {
    return problem.kind == Kind::NotOnSearchPath || problem.kind == Kind::Shadowed ||
           problem.kind == Kind::WrongArchitecture;
  });
}

bool relies_on_this_machine(const Machine& machine, const Diagnosis& diagnosis) {
  if (machine.clean || !diagnosis.installations.empty() || diagnosis.application.python) return false;
  for (const Simulation& simulation : diagnosis.simulations) {
    for (const Module& module : simulation.process.modules) {
      const Link& via = simulation.process.links[module.via];
      const bool is_runtime = role_of(module.path) == Role::VisualCpp && machine.protects(module.path);
      if (!via.optional && !module.system && (is_runtime || via.reason == machine.path_name())) return true;
    }
  }
  return false;
}

std::string describe_outcome(const Machine& machine, const Process& process, const Link& link) {
  const std::string file = machine.disk.spell(link.file);
  switch (link.outcome) {
    case Outcome::NotFound: return "not found";
    case Outcome::WrongArchitecture:
      return message("{} is for {}", file, architecture_name(machine.disk.binary(link.file).architecture));
    case Outcome::Damaged: return message("{} is not a whole library for this system", file);
    case Outcome::Refused: return message("{} is refused by the loader", file);
    case Outcome::Loaded: break;
  }
  const Module& module = process.modules[link.module];
  std::string text =
      module.binary != nullptr ? message("{} ({})", machine.disk.spell(module.path), link.reason) : link.reason;
  std::vector<std::string> missing = link.missing_versions;
  missing.insert(missing.end(), link.missing_symbols.begin(), link.missing_symbols.end());
  if (!missing.empty()) text += ", lacks " + list_some(missing, 2);
  if (module.unresolved_stops_load) text += ", uses the undefined " + module.unresolved[0].name;
  return text;
}

std::string describe_timing(const Link& link) {
  if (link.abandoned) return "tried first";
  if (link.timing == Timing::Delayed) return "delay import";
  if (link.timing == Timing::Forwarder) return "forwarded to";
  if (link.timing == Timing::Assembly) return "side-by-side assembly";
  if (link.timing == Timing::RunTime) return link.optional ? "optional, at run time" : "at run time";
  return "";
}

std::string describe_step(const Machine& machine, const Step& step) {
  const Disk& disk = machine.disk;
  if (step.source.empty()) return message("Set aside {}", disk.spell(step.path));
  return message("Copy {} ({}) to {}{}", disk.spell(step.source),
                 describe_bytes(static_cast<int64_t>(disk.binary(step.source).size)), disk.spell(folder_of(step.path)),
                 disk.is_file(step.path) ? ", and set the file there aside" : "");
}

std::vector<std::string> deployed_file_row(const Machine& machine, const DeployedFile& deployed_file) {
  return {
      base_name(deployed_file.source), describe_bytes(static_cast<int64_t>(deployed_file.size)),
      deployed_file.folder.empty() ? "a folder on " + machine.path_name() : machine.disk.spell(deployed_file.folder),
      machine.disk.spell(folder_of(deployed_file.source))};
}

std::vector<std::string> installation_row(const Machine& machine, const Installation& installation) {
  const std::string remark = installation.remark.empty() ? "" : " (" + installation.remark + ")";
  return {installation.product, installation.version,
          installation.folder.empty() ? "not found" : machine.disk.spell(installation.folder) + remark};
}

}  // namespace loadstone::doctor
