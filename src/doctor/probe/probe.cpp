#include "doctor/probe/probe.h"

#include "base/format.h"
#include "base/platform/child_process.h"
#include "base/strings.h"
#include "doctor/loader/windows_search.h"
#include "doctor/machine/paths.h"
#include "doctor/probe/probe_child.h"
#include "doctor/vendors/systems.h"

namespace loadstone::doctor {
namespace {

using platform::ChildResult;

struct Attempt {
  int link;
  std::vector<std::string> orders;
  size_t answers = 1;
};

class Probe {
 public:
  Probe(const Machine& machine, const std::string& command, std::chrono::seconds limit, Diagnosis& diagnosis)
      : machine_(machine), command_(command), limit_(limit), diagnosis_(diagnosis) {
    std::vector<std::string> path;
    for (const PathEntry& entry : machine.path) path.push_back(entry.text);
    variables_ = {{"ORT_DISABLE_TELEMETRY", "1"}, {machine.path_name(), join(path, machine.windows() ? ";" : ":")}};
  }

  void try_simulation(int index) {
    const Simulation& simulation = diagnosis_.simulations[index];
    const Host& host = simulation.scenario.host;
    const bool in_python = host.kind == HostKind::Python && !host.program.empty() && !simulation.process.fails(0);
    if (!in_python && host.architecture != machine_.disk.binary(absolute_path(command_)).architecture) {
      add_once(skipped_, message("A process for {} cannot be tried from this build of loadstone.",
                                 architecture_name(host.architecture)));
      return;
    }
    if (machine_.system == System::Linux && !host.program.empty() && !in_python) list_program({simulation, index, 0});

    std::vector<Attempt> attempts = attempts_for(simulation, in_python);
    // If a load crashes the child process, the remaining loads run in a new child without it.
    for (size_t judged = 0; judged < attempts.size();) {
      std::vector<std::string> words{command_, std::string(kProbeCommand)};
      if (in_python) words = {machine_.disk.spell(host.program), "-I", "-S", "-c", probe_child_in_python()};
      for (const Attempt& attempt : attempts) words.insert(words.end(), attempt.orders.begin(), attempt.orders.end());
      const ChildResult result = platform::run_child(words, variables_, limit_);
      if (result.end == ChildResult::End::NotStarted) fail_argument("the probe cannot start {}.", in_quotes(words[0]));

      std::vector<std::string> answers;
      for (const std::string& line : split(result.output, "\n")) {
        if (line.starts_with(kProbeMark)) answers.emplace_back(trim(std::string_view(line).substr(kProbeMark.size())));
      }
      size_t next = 0;
      size_t finished = 0;
      for (; finished < attempts.size() && next + attempts[finished].answers <= answers.size(); ++finished) {
        std::string error;
        for (size_t i = 0; i < attempts[finished].answers; ++i, ++next) error = error.empty() ? answers[next] : error;
        if (finished >= judged) judge({simulation, index, attempts[finished].link}, error, false);
      }
      judged = std::max(judged, finished);
      if (finished == attempts.size()) break;
      judge({simulation, index, attempts[finished].link}, describe_end(result),
            result.end == ChildResult::End::Crashed);
      attempts.erase(attempts.begin() + static_cast<ptrdiff_t>(finished));
      if (judged > finished) --judged;
    }
  }

  void finish() {
    if (loaded_ == 0 && failures_.empty() && surprises_.empty()) {
      fail_argument("--probe found nothing that it could load. {}", join(skipped_, " "));
    }
    std::vector<std::string> sentences;
    if (!failures_.empty()) sentences.push_back(message("A real load fails: {}.", join(failures_, "; ")));
    if (loaded_ > 0) sentences.push_back(message("{} real load{} succeeded.", loaded_, loaded_ == 1 ? "" : "s"));
    if (!surprises_.empty()) {
      sentences.push_back(
          message("Against the verdict, {} loaded. The probe's process is not the real host.", list_some(surprises_)));
    }
    sentences.insert(sentences.end(), skipped_.begin(), skipped_.end());
    diagnosis_.probe = join(sentences, " ");
    std::ranges::stable_partition(diagnosis_.problems, &Problem::is_error);
  }

 private:
  std::vector<Attempt> attempts_for(const Simulation& simulation, bool in_python) const {
    const Process& process = simulation.process;
    std::vector<Attempt> attempts;
    for (int index = 0; index < std::ssize(process.links); ++index) {
      const Link& link = process.links[index];
      const Module* module = link.module != kNone ? &process.modules[link.module] : nullptr;
      const bool by_path = contains(link.name, "/");
      // A load that a library makes by bare name depends on that library's own search order, which the child cannot
      // reproduce.
      const bool asked_for = link.timing == Timing::Start || (link.timing == Timing::RunTime && by_path);
      const bool of_the_program = machine_.windows() && !in_python && link.timing == Timing::Import &&
                                  process.links[process.modules[link.importer].via].timing == Timing::Program;
      if (!(asked_for || of_the_program) || link.abandoned || (module != nullptr && module->system && !asked_for))
        continue;

      Attempt attempt{index, machine_.windows() ? windows_orders(simulation.scenario.host, link, in_python)
                                                : std::vector<std::string>()};
      if (!machine_.windows()) {
        const uint32_t mode = (link.request.bind_now ? kBindNow : 0) | (link.request.global ? kBindGlobal : 0);
        attempt.orders = {"load", std::to_string(mode), module != nullptr ? module->path : link.name};
      }
      for (const std::string& symbol : link.request.symbols)
        attempt.orders.insert(attempt.orders.end(), {"find", symbol});
      attempt.answers += link.request.symbols.size();
      attempts.push_back(std::move(attempt));
    }
    return attempts;
  }

  // The child process is our program rather than the host's, so the host's folder is added to its search explicitly.
  static std::vector<std::string> windows_orders(const Host& host, const Link& link, bool in_python) {
    const uint32_t flags = contains(link.name, "/") ? load_flags(host, link.request.method) : 0;
    const std::string added = host.added_folders.empty() || host.kind == HostKind::Python ? "" : host.added_folders[0];
    const bool searches_program_folder = (flags == 0 || flags == kEitherSearchPath) && !host.program_folder.empty();
    std::vector<std::string> orders{"set", searches_program_folder ? host.program_folder : added};
    if (flags >= kSearchDllFolder) {
      if (!in_python && !host.program_folder.empty()) orders.insert(orders.end(), {"add", host.program_folder});
      for (const std::string& folder : host.added_folders) orders.insert(orders.end(), {"add", folder});
    }
    orders.insert(orders.end(),
                  {"load", std::to_string(flags == kEitherSearchPath ? kAlteredSearchPath : flags), link.name});
    return orders;
  }

  // The loader maps the program's libraries without running any of it.
  void list_program(const Dependency& dependency) {
    const Host& host = dependency.host();
    const std::string interpreter = machine_.disk.binary(host.program).interpreter;
    if (!machine_.disk.is_file(interpreter)) return;
    const std::string program = machine_.disk.look(host.program).physical;
    const ChildResult result = platform::run_child({interpreter, "--list", program}, variables_, limit_);
    const bool failed =
        result.end != ChildResult::End::Exited || result.code != 0 || contains(result.output, "not found");
    judge(dependency, failed ? describe_end(result) : "", false);
  }

  std::string describe_end(const ChildResult& result) const {
    if (result.end == ChildResult::End::TimedOut) return message("it was still loading after {} s", limit_.count());
    if (result.end == ChildResult::End::Crashed) {
      return machine_.windows() ? message("the process crashed with exception {:#x}", result.code)
                                : message("the process crashed with signal {}", result.code);
    }
    std::string last;
    for (const std::string& line : split(result.output, "\n")) {
      if (!trim(line).empty() && !line.starts_with(kProbeMark) && !contains(last, "not found"))
        last = trim(line).substr(0, 300);
    }
    return message("the process ended with status {}{}{}", result.code, last.empty() ? "" : ": ", last);
  }

  // Returns whether the load failed only because the child process is not the real host. Such failures happen after
  // every file was found.
  bool lacks_only_its_host(const Dependency& dependency, const std::string& error, bool crashed) const {
    // A provider's initializers call into ONNX Runtime, which passes its interface to the provider only when a session
    // asks for that provider.
    if (role_of(dependency.library()) == Role::Provider && (crashed || matches(error, "error 1114|error 998")))
      return true;
    const size_t at = error.find("undefined symbol: ");
    if (at == error.npos || dependency.host().kind == HostKind::Python) return false;
    const std::string symbol = split(error.substr(at + 18) + ",", ",")[0];
    return comes_from_an_interpreter(symbol) || machine_.disk.binary(dependency.host().program).exports.has(symbol);
  }

  void judge(const Dependency& dependency, const std::string& error, bool crashed) {
    const bool foreseen = dependency.process().fails(dependency.link_index) || dependency.link().broken();
    if (error.empty() || lacks_only_its_host(dependency, error, crashed)) {
      foreseen ? add_once(surprises_, dependency.library()) : void(++loaded_);
      return;
    }
    add_once(failures_, message("{}: {}", dependency.library(), error));
    const bool explained = std::ranges::any_of(diagnosis_.problems, [&](const Problem& problem) {
      return problem.kind == Kind::OldVcRuntime && problem.is_error();
    });
    if (foreseen || explained) return;
    const bool certain = !dependency.link().optional && !dependency.simulation.scenario.may_prepare_search;
    diagnosis_.problems.push_back(
        {Kind::ProbeFailed,
         certain ? Severity::Error : Severity::Warning,
         message("{} does not load.", dependency.library()),
         {dependency.culprit()},
         message("Its files are in order, but in a real load {}{}.",
                 error.starts_with("the ") || error.starts_with("it ") ? "" : "the system says: ", error),
         "doctor cannot know the cause. It is likely in code that runs while loading, in this library or one that it "
         "needs: ask whoever supplies it"});
  }

  const Machine& machine_;
  const std::string& command_;
  std::chrono::seconds limit_;
  Diagnosis& diagnosis_;
  platform::Variables variables_;
  int loaded_ = 0;
  std::vector<std::string> failures_;
  std::vector<std::string> surprises_;
  std::vector<std::string> skipped_;
};

}  // namespace

void probe(const Machine& machine, const std::string& command, std::chrono::seconds limit, Diagnosis& diagnosis) {
  if (!machine.live || machine.clean) {
    fail_argument("--probe loads libraries on this computer, so it cannot check {}.",
                  machine.clean     ? "a new machine"
                  : machine.unknown ? "files for " + system_name(machine.system)
                                    : "another machine's root");
  }
  Probe probe(machine, command, limit, diagnosis);
  for (int simulation = 0; simulation < std::ssize(diagnosis.simulations); ++simulation) {
    if (!diagnosis.simulations[simulation].scenario.alternative) probe.try_simulation(simulation);
  }
  probe.finish();
}

}  // namespace loadstone::doctor
