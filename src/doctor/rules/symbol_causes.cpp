// Why a symbol or a symbol version is missing. Each step knows one cause, and the first that applies gives the fix.
#include "base/format.h"
#include "doctor/binary/symbol_names.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"
#include "doctor/rules/owners.h"
#include "doctor/rules/shell.h"
#include "doctor/vendors/packages.h"
#include "doctor/vendors/systems.h"

namespace loadstone::doctor {
namespace {

class LackExplainer {
 public:
  LackExplainer(const Evidence& evidence, const Dependency& dependency, const Lack& lack, Problem& problem)
      : evidence_(evidence),
        disk_(evidence.disk()),
        dependency_(dependency),
        lack_(lack),
        problem_(problem),
        first_(lack.symbols.empty() ? lack.versions[0] : lack.symbols[0]),
        user_(lack.user.empty() ? "the program" : name_with_owner(evidence, lack.user)) {}

  LackCause explain() {
    const bool specific = hidden_copy() || advise_known_fault(evidence_, first_, lack_.user, problem_) ||
                          two_owners() || by_its_name() || other_spelling() || unlinked_library();
    if (!specific) mismatched_releases();
    problem_.message += problem_.culprits[0].found.empty() ? "." : ":";
    return cause_;
  }

 private:
  void blame(const Dependency& suspect) { problem_.culprits = {suspect.culprit({suspect.module()->path})}; }

  bool has_all(const std::string& path) const {
    const Binary& binary = disk_.binary(path).slice_for(dependency_.process().architecture);
    // Several libraries may share the symbols that an ELF file lacks.
    const auto exported = [&](const std::string& name) { return binary.exports.has(name); };
    return (lack_.suspects.size() > 1 ? exported(first_) : std::ranges::all_of(lack_.symbols, exported)) &&
           std::ranges::all_of(lack_.versions,
                               [&](const std::string& name) { return has(binary.defined_versions, name); });
  }

  bool hidden_copy() {
    for (const Dependency& suspect : lack_.suspects) {
      std::vector<std::string> copies;
      for (const SearchLocation& place : *suspect.link().searched) {
        const Disk::Entry& entry = disk_.look(place.folder, suspect.library());
        if (entry.kind == Disk::Kind::File && !place.folder.empty()) copies.push_back(entry.path);
      }
      const size_t searched = copies.size();
      for (const std::string& path : evidence_.copies.named(suspect.library())) copies.push_back(path);
      for (size_t i = 0; i < copies.size(); ++i) {
        if (disk_.same(copies[i], suspect.module()->path) || !evidence_.serves(suspect, copies[i]) ||
            !has_all(copies[i]))
          continue;
        blame(suspect);
        problem_.culprits[0].good_copy = copies[i];
        cause_ = LackCause::HiddenCopy;
        advise_good_copy(suspect, copies[i], i < searched);
        return true;
      }
    }
    return false;
  }

  // `reached` says that the search would come to the good copy if the other were gone.
  void advise_good_copy(const Dependency& suspect, const std::string& good, bool reached) {
    const Machine& machine = evidence_.machine;
    const std::string& bad = suspect.module()->path;
    const std::string& source = suspect.process().links[suspect.module()->via].reason;
    const std::string spelled = evidence_.spell(good);
    problem_.message += message(". {} has it, {}", spelled,
                                reached ? message("but this {} comes first ({})", suspect.library(), source)
                                        : message("but the search finds this {} instead", suspect.library()));
    const std::vector<Package> owners = owners_of(evidence_, bad);
    const bool of_conda = !owners.empty() && owners[0].manager == Package::Manager::Conda;
    const bool is_own = is_within(bad, evidence_.application.folder) ||
                        has(suspect.host().bundled_folders, folder_of(bad)) ||
                        (source == "the message shows it" && !machine.protects(bad));
    if (reached && source == machine.path_name() && !is_own) {
      problem_.fix = message("take {} off {}", evidence_.spell(folder_of(bad)), machine.path_name());
      problem_.commands = {shorten_path_command(machine, folder_of(bad))};
    } else if (contains(source, "PRELOAD") || contains(source, ".preload")) {
      problem_.fix = message("take it out of {}", source);
    } else if (matches(first_, "GLIBCXX_*|CXXABI_*|GCC_*") && conda_prefix_of(bad)) {
      advise_newer_libstdcpp(bad);
    } else if (of_conda) {
      set_fix(problem_, message("update {}, or start the program with LD_PRELOAD={}", owners[0], spelled),
              evidence_.command({"conda", "update", "--prefix", evidence_.spell(owners[0].prefix), owners[0].name}));
    } else if (reached && is_own && !machine.protects(bad)) {
      problem_.fix = message("leave {} out of the application, so that the other is used", suspect.library());
      problem_.steps = {{bad}};
    } else if (is_own && !machine.protects(bad)) {
      problem_.fix = message("put {} in its place", spelled);
      problem_.steps = {{bad, good}};
    } else if (reached && owners.empty() && evidence_.spell(bad).starts_with("/usr/local/")) {
      // ldconfig sees only names that start with "lib".
      const std::string& file = disk_.look(bad).physical;
      const std::string aside = join_path(folder_of(file), "old-" + base_name(file));
      problem_.fix = "rename that copy, which is left from an install outside the package manager";
      problem_.commands = {evidence_.command({"sudo", "mv", evidence_.spell(file), evidence_.spell(aside)}),
                           "sudo ldconfig"};
    } else if (const std::string folder = evidence_.destination(suspect.places_before_winner(disk_)); !folder.empty()) {
      problem_.fix = message("copy {} to {}", spelled, evidence_.spell(folder));
      problem_.steps = {{join_path(folder, suspect.library()), good}};
      if (is_within(bad, machine.windows_folder) && !suspect.module()->system)
        problem_.fix +=
            message(", or replace the {} that an installer has left in the system's folder", suspect.library());
    } else if (machine.system == System::Linux) {
      problem_.fix = "have that copy loaded first";
      problem_.commands = {preload_command(machine, good)};
    } else {
      problem_.fix = message("use {} in its place", spelled);
    }
  }

  std::optional<std::string> conda_prefix_of(const std::string& library) const {
    const std::string prefix = folder_of(folder_of(disk_.look(library).path));
    return disk_.is_folder(join_path(prefix, "conda-meta")) ? std::optional(prefix) : std::nullopt;
  }

  void advise_newer_libstdcpp(const std::string& library) {
    int release = 0;
    for (const std::string& version : lack_.versions) release = std::max(release, gcc_release_of(version));
    const std::string which =
        release > 0 ? message("the runtime of GCC {} or later", release) : "a newer runtime of GCC";
    if (const std::optional<std::string> prefix = conda_prefix_of(library)) {
      set_fix(problem_, message("install {} in conda", which),
              evidence_.command({"conda", "install", "--prefix", evidence_.spell(*prefix), "conda-forge::libstdcxx"}));
    } else if (evidence_.machine.protects(library)) {
      problem_.fix = message("use a distribution or base image with {}, or build {} on this one", which, user_);
    } else {
      problem_.fix = message("replace that copy with {}", which);
    }
  }

  bool two_owners() {
    std::vector<std::string> files{lack_.user};
    for (const Dependency& suspect : lack_.suspects) files.push_back(suspect.module()->path);
    files.resize(std::min<size_t>(files.size(), 8));
    for (const std::string& file : files) {
      const std::vector<Package> owners = owners_of(evidence_, file);
      if (owners.size() < 2) continue;
      problem_.message += message(". Both {} and {} install {}, and one has overwritten the other", owners[0],
                                  owners[1], base_name(file));
      problem_.fix = "remove both, and install only the one that you need";
      if (owners[0].manager == Package::Manager::Pip)
        problem_.commands = {evidence_.pip({"uninstall", "--yes", owners[0].name, owners[1].name})};
      return true;
    }
    return false;
  }

  bool by_its_name() {
    if (first_.starts_with("OrtSessionOptionsAppendExecutionProvider_")) {
      problem_.fix =
          "use the package that has this provider, such as Microsoft.ML.OnnxRuntime.Gpu or .DirectML, and no other "
          "native one";
    } else if (first_ == "RegisterCustomOps") {
      problem_.fix = "use a build that is made as a custom operator library";
    } else if (first_.starts_with("VERS_")) {
      problem_.fix = message("use ONNX Runtime {}, or build {} again with the one you have", first_.substr(5), user_);
    } else if (matches(first_, "GLIBCXX_*|CXXABI_*|GCC_*") && !lack_.suspects.empty()) {
      advise_newer_libstdcpp(lack_.suspects[0].module()->path);
    } else if (matches(first_, "Py*|_Py*") && dependency_.host().kind == HostKind::Python) {
      rebuild(message("install {} again with this Python, since it was built for another", user_));
    } else if (matches(first_, "_ZN2v8*|_ZNK2v8*|_ZN4node*|napi_*|node_module_*")) {
      set_fix(problem_, message("build {} again with the Node or Electron that loads it", user_), "npm rebuild");
    } else {
      return false;
    }
    return true;
  }

  void rebuild(const std::string& fix) {
    const std::vector<Package> owners = owners_of(evidence_, lack_.user);
    const bool by_pip = !owners.empty() && owners[0].manager == Package::Manager::Pip;
    set_fix(
        problem_, fix,
        by_pip ? evidence_.pip({"install", "--force-reinstall", "--no-deps", "--no-cache-dir", owners[0].name}) : "");
  }

  bool other_spelling() {
    const std::string wanted = readable_symbol(first_);
    const std::string name = unqualified_symbol(first_);
    const auto scoped = [](const std::string& readable) { return readable.substr(0, readable.find('(')); };
    if (name.size() < 2 || lack_.symbols.empty()) return false;
    for (const Dependency& suspect : lack_.suspects) {
      std::string near;
      for (const std::string& other : suspect.module()->binary->exports.names_with(name)) {
        const std::string readable = readable_symbol(other);
        const bool same_name = scoped(readable) == scoped(wanted) ||
                               (matches(other, "_*@#*|@*@#*") && unqualified_symbol(other) == wanted);
        if (other != first_ && same_name && (near.empty() || readable == wanted)) near = other;
      }
      if (near.empty()) continue;
      blame(suspect);
      cause_ = LackCause::OtherSpelling;
      advise_spelling(near, name_with_owner(evidence_, suspect.module()->path));
      return true;
    }
    return false;
  }

  void advise_spelling(const std::string& near, const std::string& library) {
    const auto is_mangled = [](const std::string& symbol) {
      return symbol.starts_with('?') || matches(symbol, "_Z*|__Z*");
    };
    if (is_mangled(near) != is_mangled(first_)) {
      problem_.message += message(". {} has it as a {} function", library, is_mangled(near) ? "C++" : "C");
      problem_.fix = message("declare it extern \"C\" where {} is built", is_mangled(near) ? library : user_);
    } else if (!is_mangled(near)) {
      problem_.message += message(". {} has it as {}", library, near);
      problem_.fix = "ask for it by that name, or export it through a .def file";
    } else if (contains(near, "cxx11") != contains(first_, "cxx11") &&
               readable_symbol(near) == readable_symbol(first_)) {
      problem_.message += message(". {} has it for the other ABI of std::string", library);
      problem_.fix =
          message("use a build of {} with -D_GLIBCXX_USE_CXX11_ABI={}", user_, contains(near, "cxx11") ? 1 : 0);
    } else {
      problem_.message += message(". {} has it with other parameters", library);
      rebuild(message("build or install {} again, for this release of {}", user_, library));
    }
  }

  bool unlinked_library() {
    constexpr size_t kMostRead = 200;
    if (evidence_.machine.windows() || lack_.symbols.empty() || lack_.user.empty()) return false;
    std::vector<std::string> files = disk_.match(folder_of(lack_.user), "lib*.so*");
    files.resize(std::min(files.size(), kMostRead));
    for (const std::string& stem : likely_definers(first_)) {
      for (const std::string& file : evidence_.copies.with_stem(stem)) files.push_back(file);
    }
    for (const std::string& file : files) {
      const auto is_it = [&](const Module& module) { return disk_.same(module.path, file); };
      if (std::ranges::any_of(dependency_.process().modules, is_it)) continue;
      if (!disk_.binary(file).exports.has(first_) || !disk_.binary(file).fits(dependency_.process().architecture))
        continue;
      problem_.message += message(". {} has it, but is not loaded", base_name(file));
      problem_.fix = message("link {} with {}, or have that loaded first", user_, base_name(file));
      problem_.commands = {preload_command(evidence_.machine, file)};
      return true;
    }
    const std::string family = library_family_of(first_);
    const auto is_of_it = [&](const Module& module) { return matches(identify(base_name(module.path)).stem, family); };
    if (family.empty() || std::ranges::any_of(dependency_.process().modules, is_of_it)) return false;
    problem_.fix = message("link {} with -l{}, which has it", user_, split(family, "|")[0]);
    return true;
  }

  void mismatched_releases() {
    const auto is_direct = [&](const Dependency& suspect) {
      return suspect.importer() == nullptr || suspect.importer()->path == lack_.user;
    };
    problem_.general = true;
    problem_.fix = message("use the releases of its libraries that {} was built with", user_);
    if (std::ranges::count_if(lack_.suspects, is_direct) != 1) return;
    const Dependency& suspect = *std::ranges::find_if(lack_.suspects, is_direct);
    const bool guessed =
        suspect.link_index != dependency_.link_index && dependency_.module()->unresolved[0].library.empty();
    blame(suspect);
    problem_.fix = message("use the release of {}{} that {} was built with, which is likely a newer one",
                           name_with_owner(evidence_, suspect.module()->path),
                           guessed ? " (a guess: it needs no other)" : "", user_);
  }

  const Evidence& evidence_;
  const Disk& disk_;
  const Dependency& dependency_;
  const Lack& lack_;
  Problem& problem_;
  const std::string& first_;
  const std::string user_;
  LackCause cause_ = LackCause::Other;
};

}  // namespace

LackCause explain_lack(const Evidence& evidence, const Dependency& dependency, const Lack& lack, Problem& problem) {
  return LackExplainer(evidence, dependency, lack, problem).explain();
}

}  // namespace loadstone::doctor
