#include "doctor/probe/probe.h"

#include "base/format.h"
#include "base/platform/child_process.h"
#include "base/strings.h"
#include "doctor/loader/windows_search.h"
#include "doctor/machine/paths.h"
#include "doctor/message/pasted_error.h"
#include "doctor/probe/probe_child.h"
#include "doctor/probe/probe_verdict.h"
#include "doctor/vendors/systems.h"

namespace loadstone::doctor {
namespace {

using platform::ChildResult;

struct Attempt {
  int link;
  std::vector<std::string> orders;
  size_t answers = 1;
  bool imports = false;
};

class Probe {
 public:
  Probe(const Machine& machine, const std::string& command, std::chrono::seconds limit, Diagnosis& diagnosis)
      : machine_(machine), command_(command), limit_(limit), diagnosis_(diagnosis) {
    std::vector<std::string> path;
    for (const PathEntry& entry : machine.path) path.push_back(entry.text);
    // Only a launcher sets these, so they are given to the child through the variable.
    if (!machine.windows()) {
      for (const std::string& folder : diagnosis.application.host.bundled_folders) path.insert(path.begin(), folder);
    }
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
      if (in_python) words = {machine_.disk.spell(python_command(host)), "-I", "-B", "-c", probe_child_in_python()};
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
        if (finished < judged) continue;
        const Dependency dependency{simulation, index, attempts[finished].link};
        attempts[finished].imports ? judge_import(dependency, error, result.output) : judge(dependency, error, false);
      }
      judged = std::max(judged, finished);
      if (finished == attempts.size()) break;
      judge({simulation, index, attempts[finished].link}, describe_end(result), result.end == ChildResult::End::Crashed,
            result.output, attempts[finished].imports);
      attempts.erase(attempts.begin() + static_cast<ptrdiff_t>(finished));
      if (judged > finished) --judged;
    }
  }

  void finish() {
    if (loads_.empty() && skipped_.empty()) skipped_.emplace_back("There is no file here to load.");
    if (loads_.empty() && diagnosis_.loads())
      fail_argument("--probe found nothing that it could load. {}", join(skipped_, " "));
    apply_real_loads(machine_, loads_, diagnosis_);
    std::vector<std::string> sentences;
    if (!failures_.empty()) sentences.push_back(message("A real load fails: {}.", join(failures_, "; ")));
    if (loaded_ > 0) sentences.push_back(message("{} real load{} succeeded.", loaded_, loaded_ == 1 ? "" : "s"));
    if (!surprises_.empty()) {
      sentences.push_back(message("{} loaded, although the files suggest a failure.", list_some(surprises_)));
    }
    sentences.insert(sentences.end(), skipped_.begin(), skipped_.end());
    diagnosis_.probe = join(sentences, " ");
  }

 private:
  // On Windows, only a virtual environment's own launcher sets it up.
  std::string python_command(const Host& host) const {
    const std::optional<PythonEnvironment>& python = diagnosis_.application.python;
    return python && python->interpreter == host.program && !python->command.empty() ? python->command : host.program;
  }

  // An import runs the package's own code first, which may load libraries or extend the search.
  std::vector<std::string> import_orders(const std::string& file) const {
    const std::optional<PythonEnvironment>& python = diagnosis_.application.python;
    if (!python || !is_within(file, python->packages) || !is_python_extension(machine_.disk, file)) return {};
    std::vector<std::string> names = split(file.substr(python->packages.size() + 1), "/");
    names.back().resize(names.back().find('.'));
    if (std::ranges::any_of(names, [](const std::string& name) { return name.find_first_of(".- ") != name.npos; }))
      return {};
    std::vector<std::string> orders;
    for (const std::string& folder : diagnosis_.application.host.added_folders)
      orders.insert(orders.end(), {"add", folder});
    orders.insert(orders.end(), {"import", join(names, "."), python->packages});
    return orders;
  }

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

      if (Disk::is_in_jar(link.name)) continue;
      if (std::vector<std::string> orders = import_orders(link.name); in_python && !orders.empty()) {
        attempts.push_back({index, std::move(orders), 1, true});
        continue;
      }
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

  // A package may fail to import for reasons of its own, such as another package that is absent.
  void judge_import(const Dependency& dependency, const std::string& error, const std::string& output) {
    if (error.empty() || read_pasted_error(error) || read_pasted_error(output))
      return judge(dependency, error, false, output, true);
    add_once(skipped_,
             message("{} was not reached, since its package raised {}.", dependency.library(), trim(error, ".")));
  }

  void judge(const Dependency& dependency, const std::string& error, bool crashed, const std::string& output = "",
             bool imported = false) {
    const bool foreseen = dependency.process().fails(dependency.link_index) || dependency.link().broken();
    if (error.empty() || lacks_only_its_host(dependency, error, crashed)) {
      foreseen ? add_once(surprises_, dependency.library()) : void(++loaded_);
      loads_.push_back({dependency, "", "", error.empty()});
      return;
    }
    add_once(failures_, message("{}: {}", dependency.library(), error));
    loads_.push_back({dependency, error, output, imported || !dependency.simulation.scenario.may_prepare_search});
  }

  const Machine& machine_;
  const std::string& command_;
  std::chrono::seconds limit_;
  Diagnosis& diagnosis_;
  platform::Variables variables_;
  std::vector<RealLoad> loads_;
  int loaded_ = 0;
  std::vector<std::string> failures_;
  std::vector<std::string> surprises_;
  std::vector<std::string> skipped_;
};

}  // namespace

void probe(const Machine& machine, const std::string& command, std::chrono::seconds limit, Diagnosis& diagnosis) {
  if ((!machine.live || machine.clean) && !diagnosis.simulations.empty()) {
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
