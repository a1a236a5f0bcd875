#include "base/format.h"
#include "base/strings.h"
#include "base/terminal_text.h"
#include "doctor/machine/paths.h"
#include "doctor/report/load_tree.h"
#include "doctor/report/report.h"
#include "doctor/report/wording.h"

namespace loadstone::doctor {
namespace {

constexpr size_t kMostCopiesShown = 8;

Style style_of(Severity severity) { return severity == Severity::Error ? Style::Bad : Style::Doubtful; }

std::string problem_text(const Machine& machine, const Problem& problem, bool colour) {
  std::string text = "  " + printable(message_under_headline(problem)) + "\n";
  const std::vector<std::string> copies = copies_in(machine, problem);
  const size_t shown = copies.size() > kMostCopiesShown + 1 ? kMostCopiesShown : copies.size();
  for (size_t i = 0; i < shown; ++i) text += "    " + printable(copies[i]) + "\n";
  if (shown < copies.size()) text += message("    and {} more\n", copies.size() - shown);
  if (!problem.likely_causes.empty()) text += "\n  " + styled_if(colour, kLikelyCauses, Style::Heading) + "\n";
  for (size_t i = 0; i < problem.likely_causes.size(); ++i) {
    const LikelyCause& cause = problem.likely_causes[i];
    text += message("  {}. {}\n     To tell: {}\n     Fix: {}\n", i + 1, printable(as_sentence(cause.text)),
                    printable(as_sentence(cause.check)), printable(as_sentence(cause.fix)));
  }
  text += message("\n  {} {}\n", styled_if(colour, fix_label(problem), Style::Heading),
                  printable(as_sentence(problem.fix)));
  for (const std::string& command : problem.commands) text += "    " + command + "\n";
  if (!problem.swap_command.empty())
    text += message("  {} {}\n    {}\n", styled_if(colour, "Or:", Style::Heading), kSwapAdvice, problem.swap_command);
  return text;
}

std::vector<std::string> printable_row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  return cells;
}

std::string deployed_files_text(const Machine& machine, const std::vector<DeployedFile>& deployed_files) {
  std::vector<std::vector<std::string>> rows{{"File", "Size", "To", "From"}};
  uint64_t total = 0;
  for (const DeployedFile& deployed_file : deployed_files) {
    rows.push_back(printable_row(deployed_file_row(machine, deployed_file)));
    total += deployed_file.size;
  }
  return message("\nShip with the application ({}):\n{}", describe_bytes(static_cast<int64_t>(total)),
                 table(rows, "lrll"));
}

std::string installations_text(const Machine& machine, const std::vector<Installation>& installations) {
  std::vector<std::vector<std::string>> rows;
  for (const Installation& item : installations) rows.push_back(printable_row(installation_row(machine, item)));
  return "\nOn this machine:\n" + table(rows, "lll");
}

void add_branch(const Machine& machine, const Process& process, const Branch& branch, const std::string& indent,
                bool colour, std::string& text) {
  const Link& link = process.links[branch.link];
  const std::string timing = describe_timing(link);
  const std::string line =
      printable(message("{}{} => {}", base_name(link.name), timing.empty() ? "" : " [" + timing + "]",
                        describe_outcome(machine, process, link)));
  text += indent + (branch.fault ? styled_if(colour, "! " + line, style_of(*branch.fault)) : line) + "\n";
  if (link.outcome == Outcome::NotFound) {
    for (const SearchLocation& place : *link.searched) {
      const std::string where =
          place.folder.empty() ? place.role : message("{} ({})", machine.disk.spell(place.folder), place.role);
      if (!(machine.clean && place.hidden)) text += message("{}    not in {}\n", indent, printable(where));
    }
  }
  for (const Branch& inner : branch.branches) add_branch(machine, process, inner, indent + "  ", colour, text);
  if (branch.system_libraries > 0) text += message("{}  ({} of the system's)\n", indent, branch.system_libraries);
}

}  // namespace

std::string text_report(const Machine& machine, const Diagnosis& diagnosis, bool colour) {
  std::string heading = verdict_of(machine, diagnosis);
  std::string text = styled_if(colour, printable(heading), diagnosis.loads() ? Style::Good : Style::Bad) + "\n";
  for (const Problem& problem : diagnosis.problems) {
    const std::string own = problem.is_error() ? problem.headline : std::string(trim("Warning: " + problem.headline));
    if (own != heading) text += "\n" + styled_if(colour, printable(own), style_of(problem.severity)) + "\n";
    heading = own;
    text += "\n" + problem_text(machine, problem, colour);
  }
  if (!diagnosis.deployed_files.empty()) text += deployed_files_text(machine, diagnosis.deployed_files);
  if (!diagnosis.installations.empty()) text += installations_text(machine, diagnosis.installations);

  std::vector<std::string> remarks{diagnosis.probe.empty() ? "" : "Probe: " + diagnosis.probe,
                                   host_matters(diagnosis) ? describe_host(machine, diagnosis) : ""};
  for (const std::string& note : diagnosis.notes) remarks.push_back("Note: " + note);
  std::erase(remarks, "");
  if (!remarks.empty()) text += "\n";
  for (const std::string& remark : remarks) text += printable(remark) + "\n";
  return text;
}

std::string tree_report(const Machine& machine, const Diagnosis& diagnosis, bool colour) {
  std::string text = host_matters(diagnosis) ? "" : "\n" + printable(describe_host(machine, diagnosis)) + "\n";
  for (int simulation = 0; simulation < std::ssize(diagnosis.simulations); ++simulation) {
    const Process& process = diagnosis.simulations[simulation].process;
    text += diagnosis.simulations[simulation].scenario.alternative
                ? message("\nIf the host is {}:\n", architecture_name(process.architecture))
                : "\n";
    for (const Branch& tree : load_trees(diagnosis, simulation)) add_branch(machine, process, tree, "", colour, text);
  }
  return text;
}

}  // namespace loadstone::doctor
