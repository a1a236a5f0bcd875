#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/report/report.h"
#include "doctor/report/wording.h"

namespace loadstone::doctor {
namespace {

using Json = nlohmann::ordered_json;

Json path_or_null(const Machine& machine, const std::string& path) {
  return path.empty() ? Json() : Json(machine.disk.spell(path));
}

Json finding_json(const Machine& machine, const Problem& problem, const Culprit& culprit) {
  std::vector<std::string> found;
  for (const std::string& path : culprit.found) found.push_back(machine.disk.spell(path));
  if (!culprit.good_copy.empty()) found.push_back(machine.disk.spell(culprit.good_copy));
  const std::string copies = join(copies_in(machine, problem), ", ");
  Json json{{"kind", kKindNames[static_cast<int>(problem.kind)]},
            {"severity", problem.is_error() ? "error" : "warning"},
            {"library", culprit.library},
            {"needed_by", culprit.needed_by},
            {"found", found},
            {"message", trim(problem.headline + " " + problem.message + " " + copies)},
            {"fix", problem.commands.empty() ? problem.fix : problem.fix + "\n" + join(problem.commands, "\n")},
            {"second_fix",
             problem.swap_command.empty() ? Json() : Json(message("{}\n{}", kSwapAdvice, problem.swap_command))}};
  if (problem.general) json["fix_is_general"] = true;
  if (!problem.symbols.empty()) json["symbols"] = problem.symbols;
  for (const LikelyCause& cause : problem.likely_causes)
    json["likely_causes"].push_back(
        {{"kind", cause.kind}, {"cause", cause.text}, {"check", cause.check}, {"fix", cause.fix}});
  return json;
}

Json loads_json(const Machine& machine, const Diagnosis& diagnosis) {
  Json loads = Json::array();
  for (const Simulation& simulation : diagnosis.simulations) {
    const Process& process = simulation.process;
    for (int index = 0; index < std::ssize(process.links) && !simulation.scenario.alternative; ++index) {
      const Link& link = process.links[index];
      const Module* module = link.module != kNone ? &process.modules[link.module] : nullptr;
      loads.push_back(
          {{"library", base_name(link.name)},
           {"needed_by", process.chain_to(index)},
           {"loads", !link.broken()},
           {"path", path_or_null(machine, module != nullptr && module->binary != nullptr ? module->path : link.file)},
           {"system", module != nullptr && module->system},
           {"why", module != nullptr ? link.reason : describe_outcome(machine, process, link)}});
    }
  }
  return loads;
}

}  // namespace

Json json_report(const Machine& machine, const Diagnosis& diagnosis, bool with_loads) {
  Json json{{"format", 1}, {"verdict", diagnosis.loads() ? "loads" : "fails"}, {"findings", Json::array()}};
  for (const Problem& problem : diagnosis.problems) {
    for (const Culprit& culprit : problem.culprits) json["findings"].push_back(finding_json(machine, problem, culprit));
  }
  if (!diagnosis.simulations.empty()) {
    const Host& host = diagnosis.simulations[0].scenario.host;
    json["host"] = {{"kind", kHostNames[static_cast<int>(host.kind)]},
                    {"why", host.reason},
                    {"architecture", architecture_name(host.architecture)},
                    {"program", path_or_null(machine, diagnosis.application.host.program)}};
  }
  if (const Reason* reason = diagnosis.application.failure.reason)
    json["message"] = {{"reason", reason->name}, {"meaning", reason->meaning}};
  json["notes"] = diagnosis.notes;
  if (!diagnosis.probe.empty()) json["probe"] = diagnosis.probe;
  if (machine.clean) json["ship"] = Json::array();
  for (const DeployedFile& deployed_file : diagnosis.deployed_files) {
    json["ship"].push_back({{"library", base_name(deployed_file.source)},
                            {"size", deployed_file.size},
                            {"from", machine.disk.spell(deployed_file.source)},
                            {"to", path_or_null(machine, deployed_file.folder)}});
  }
  for (const Installation& item : diagnosis.installations) {
    json["installed"].push_back({{"product", item.product},
                                 {"version", item.version},
                                 {"folder", path_or_null(machine, item.folder)},
                                 {"remark", item.remark}});
  }
  if (with_loads) json["tree"] = loads_json(machine, diagnosis);
  return json;
}

}  // namespace loadstone::doctor
