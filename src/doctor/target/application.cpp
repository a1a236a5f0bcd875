#include "doctor/target/application.h"

#include <set>

#include "base/format.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/paths.h"
#include "doctor/vendors/products.h"

namespace loadstone::doctor {
namespace {

// Decides which loads to follow in an application.
class ScenarioPlanner {
 public:
  ScenarioPlanner(const Machine& machine, const Query& query, Application& application)
      : machine_(machine),
        disk_(machine.disk),
        failure_(query.failure),
        crashed_module_(query.crashed_module),
        application_(application),
        host_(application.host) {}

  void plan() {
    const std::string& file = application_.file;
    if (!file.empty() && file != host_.program && !disk_.binary(file).managed) {
      plan_library(file);
    } else if (!host_.assembly_folder.empty()) {
      plan_dotnet();
    } else if (file.empty() && host_.kind == HostKind::Python) {
      plan_python();
    } else if (file.empty()) {
      plan_programs();
    } else {
      add(host_, file == host_.program ? plug_ins_of(file) : std::vector{request_for(file)});
    }
    if (file.empty() && (host_.kind != HostKind::Python || application_.scenarios.empty())) plan_unreached();
    if (!failure_.library.empty()) narrow_to_failure();
    // A crash report shows which Visual C++ runtime was loaded, even if a library that doctor does not know loaded it.
    for (Scenario& scenario : application_.scenarios) {
      if (role_of(crashed_module_) == Role::VisualCpp)
        scenario.requests.insert(scenario.requests.begin(), {crashed_module_});
    }
    add_alternative_architecture();
  }

 private:
  Scenario& add(const Host& host, std::vector<Request> requests) {
    return application_.scenarios.emplace_back(Scenario{host, std::move(requests)});
  }

  Request request_for(const std::string& path) const {
    Request request{.name = path, .bind_now = host_.kind == HostKind::Exe || host_.kind == HostKind::Python};
    if (host_.kind == HostKind::Python) request.method = Method::PythonExtension;
    if (host_.kind == HostKind::Node || !host_.assembly_folder.empty()) request.method = Method::OwnFolderFirst;
    if (role_of(path) == Role::OrtPlugIn) request.symbols = {"RegisterCustomOps"};
    return request;
  }

  Host host_for(const std::string& library) const {
    Host host = host_;
    if (host.kind == HostKind::Python && application_.python && machine_.windows()) {
      for (const std::string& folder : added_dll_folders(disk_, *application_.python, library))
        add_once(host.added_folders, folder);
    }
    return host;
  }

  // The ONNX Runtime that would load a provider in this folder.
  std::string ort_in(const std::string& folder) const {
    std::string found;
    for (const std::string& file : disk_.match(folder, "*onnxruntime*")) {
      if (role_of(file) != Role::Ort || !has_library_name(file)) continue;
      if (found.empty() || is_python_extension(disk_, file) == (host_.kind == HostKind::Python)) found = file;
    }
    return found;
  }

  void plan_library(const std::string& file) {
    const bool provider = role_of(file) == Role::Provider;
    const std::string first = provider ? ort_in(folder_of(file)) : file;
    Scenario& scenario = add(host_for(file), {});
    if (provider) scenario.provider = file;
    if (first.empty()) return;
    Request request = request_for(first);
    const auto imports_it = [&](const Import& import) {
      return fold_case(import.library) == fold_case(base_name(first));
    };
    const bool by_name = !host_.assembly_folder.empty() && !provider && disk_.binary(first).fits(host_.architecture) &&
                         identify(base_name(first)).stem == "onnxruntime";
    if (by_name || std::ranges::any_of(disk_.binary(host_.program).imports, imports_it)) {
      // The host asks for it by name, and may get another copy.
      request = {.name = base_name(first), .method = by_name ? Method::DllImport : Method::Plain, .expected = first};
    }
    scenario.requests = {request};
  }

  void plan_dotnet() {
    if (!application_.file.empty()) application_.scan = scan_folder(disk_, application_.folder);
    add(host_, dotnet_requests(machine_, application_, host_));
  }

  void plan_python() {
    std::vector<std::string> extensions;
    for (const std::string& file : application_.scan.libraries) {
      if (is_python_extension(disk_, file) && is_for_this_system(file)) extensions.push_back(file);
    }
    std::ranges::stable_partition(extensions, [](const std::string& file) { return role_of(file) == Role::Ort; });
    for (const std::string& file : extensions)
      add(host_for(file), {request_for(file)}).may_prepare_search = role_of(file) != Role::Ort;
  }

  // A path given to RegisterCustomOpsLibrary is only a string in the program.
  std::vector<Request> plug_ins_of(const std::string& program) const {
    std::vector<Request> requests;
    const auto is_ort = [](const Import& import) { return role_of(import.library) == Role::Ort; };
    if (std::ranges::none_of(disk_.binary(program).imports, is_ort)) return requests;
    for (const std::string& name : disk_.mentions(program)) {
      if (role_of(name) == Role::OrtPlugIn && machine_.windows()) {
        requests.push_back({.name = name, .symbols = {"RegisterCustomOps"}, .asker = base_name(program)});
      }
    }
    return requests;
  }

  void plan_programs() {
    if (!host_.program.empty()) add(host_, plug_ins_of(host_.program));
    if (!host_.program.empty() || host_.kind == HostKind::Node || host_.kind == HostKind::Java) return;
    for (const std::string& file : application_.scan.others) {
      const bool named_as_program = lower_case(file).ends_with(".exe");
      if (machine_.windows() && !named_as_program) continue;
      const Binary& binary = disk_.binary(file).slice_for(host_.architecture);
      if (!is_for_this_system(file) || !(binary.program || (named_as_program && !binary.sound()))) continue;
      const bool runs = binary.architecture != Architecture::Unknown && machine_.runs(binary.architecture);
      if (!runs && binary.sound() && folder_of(file) != application_.folder) continue;
      Host host = host_;
      host.program = file;
      host.program_folder = folder_of(file);
      if (runs && !binary.managed) host.architecture = binary.architecture;
      add(host, plug_ins_of(file));
    }
  }

  bool is_for_this_system(const std::string& file) const {
    const Binary& binary = disk_.binary(file);
    if (binary.format != Format::None) return binary.format == machine_.binary_format();
    if (contains(binary.damage, "linker") || !(has_library_name(file) || lower_case(file).ends_with(".exe")))
      return false;
    return matches(lower_case(file), "*.dll|*.pyd|*.exe") == machine_.windows() || lower_case(file).ends_with(".node");
  }

  // Once Loadstone has taken the place of ONNX Runtime, nothing loads the providers or NVIDIA's libraries for them.
  // Nor does anything load a numbered copy of a provider.
  bool is_left_over(const std::string& file) const {
    const Role role = role_of(file);
    if (role == Role::Provider && identify(base_name(file)).number >= 0) return true;
    if (role == Role::Provider && !ort_in(folder_of(file)).empty())
      return is_loadstone(disk_.binary(ort_in(folder_of(file))));
    return serves_the_gpu(role) && has_loadstone(disk_, application_);
  }

  // Adds scenarios for the libraries that no other scenario reaches. Something may load them at run time, by an unknown
  // method.
  void plan_unreached() {
    std::set<std::string> reached;
    const auto note_reached = [&](const Scenario& scenario) {
      const Process process = simulate(machine_, scenario).process;
      for (const Module& module : process.modules) reached.insert(disk_.look(module.path).physical);
      for (const Link& link : process.links) reached.insert(disk_.look(link.file).physical);
    };
    for (const Scenario& scenario : application_.scenarios) note_reached(scenario);
    const Host host = application_.scenarios.empty() ? host_ : application_.scenarios[0].host;
    const bool has_dotnet = !host_.assembly_folder.empty();

    std::vector<std::string> files;
    std::set<std::string> imported;
    for (const std::string& file : application_.scan.libraries) {
      const Binary& binary = disk_.binary(file);
      const bool fits = binary.fits(host.architecture) || binary.architecture == Architecture::Unknown;
      const bool elsewhere =
          has_dotnet && contains(fold_case(file), "/runtimes/") && !has(host.native_folders, folder_of(file));
      const bool beside_program = !host.program.empty() && folder_of(file) == host.program_folder;
      if (!is_for_this_system(file) || binary.managed || elsewhere || (!fits && !beside_program)) continue;
      files.push_back(file);
      for (const Import& import : binary.imports) imported.insert(fold_case(base_name(import.library)));
    }
    // Libraries that others usually load come last, since most of them have been reached by then.
    std::ranges::stable_sort(files, {}, [&](const std::string& file) {
      const Role role = role_of(file);
      return role == Role::Provider || role == Role::Cudnn || imported.contains(fold_case(base_name(file)));
    });
    for (const std::string& file : files) {
      if (reached.contains(disk_.look(file).physical) || is_left_over(file)) continue;
      if (role_of(file) == Role::Provider) {
        plan_library(file);
      } else {
        Request request = request_for(file);
        if (request.method == Method::Plain) request.method = Method::Unknown;
        const bool essential = role_of(file) == Role::Ort || role_of(file) == Role::OrtPlugIn;
        const bool doubtful = has_dotnet || (disk_.binary(file).sound() && !disk_.binary(file).fits(host.architecture));
        request.optional = doubtful && !essential;
        add(host, {request});
      }
      note_reached(application_.scenarios.back());
      reached.insert(disk_.look(file).physical);
    }
  }

  // Keeps only the scenarios that request the library which failed to load.
  void narrow_to_failure() {
    const std::string name = failure_.library_name();
    const bool provider = role_of(name) == Role::Provider;
    std::vector<Scenario> kept;
    for (Scenario scenario : application_.scenarios) {
      scenario.named = name;
      if (provider && scenario.provider.empty()) scenario.provider = name;
      const Process process = simulate(machine_, scenario).process;
      const auto is_named = [&](const std::string& other) { return same_library(base_name(other), name); };
      if (std::ranges::none_of(process.links, is_named, &Link::name)) continue;
      // A library that ONNX Runtime asks for by name is not found just because it is somewhere in the folder.
      const bool guessed = scenario.requests.size() == 1 && is_named(scenario.requests[0].name) &&
                           contains(scenario.requests[0].name, "/");
      if (guessed && !provider && application_.file.empty() && asked_by_bare_name()) continue;
      scenario.may_prepare_search = false;
      for (Request& request : scenario.requests) {
        if (is_named(request.name) && !failure_.symbol.empty()) add_once(request.symbols, failure_.symbol);
      }
      kept.push_back(std::move(scenario));
    }
    if (kept.empty()) kept.push_back(scenario_asking_for(provider ? "onnxruntime" : name));
    application_.scenarios = std::move(kept);
  }

  bool asked_by_bare_name() const {
    return failure_.library[0] == failure_.library_name() &&
           (failure_.asked_by_ort || failure_.host == HostKind::DotNet);
  }

  Scenario scenario_asking_for(const std::string& name) const {
    Scenario scenario{application_.scenarios.empty() ? host_ : application_.scenarios[0].host};
    const bool dll_import = !scenario.host.assembly_folder.empty() && !failure_.asked_by_ort;
    Request request{.name = name, .method = dll_import ? Method::DllImport : Method::Plain};
    if (!has_library_name(name) && !dll_import) {
      const bool extension = host_.kind == HostKind::Python && !failure_.asked_by_ort;
      request.name = machine_.windows() ? name + (extension ? ".pyd" : ".dll") : "lib" + name + ".so";
    }
    // If the failure names a path that does not exist, report that path rather than search for the name.
    const std::string path = disk_.locate(failure_.library[0], application_.folder);
    if (failure_.library[0] != name && base_name(path) == name &&
        (disk_.is_file(path) || disk_.is_folder(folder_of(path)))) {
      request = request_for(path);
    }
    if (!failure_.symbol.empty()) request.symbols = {failure_.symbol};
    scenario.requests = {request};
    return scenario;
  }

  void add_alternative_architecture() {
    if (host_.assembly_folder.empty() || host_.architecture_known || !machine_.windows()) return;
    if (application_.scenarios.empty() || application_.scenarios[0].requests.empty()) return;
    Scenario other = application_.scenarios[0];
    other.host = dotnet_host_for(machine_, application_,
                                 host_.architecture == Architecture::X86 ? Architecture::X64 : Architecture::X86);
    other.alternative = true;
    application_.scenarios.push_back(std::move(other));
    application_.notes.emplace_back(
        "The entry is a DLL, so the architecture of the program that loads it is unknown. "
        "Doctor checked both x64 and x86; --exe settles it.");
  }

  const Machine& machine_;
  const Disk& disk_;
  const LoadFailure& failure_;
  const std::string& crashed_module_;
  Application& application_;
  const Host& host_;
};

}  // namespace

Application find_application(const Machine& machine, const Query& query) {
  Application application;
  infer_host(machine, query, application);
  ScenarioPlanner(machine, query, application).plan();
  for (const std::string& folder : application.scan.unreadable_folders) {
    application.notes.push_back(
        message("{} cannot be read, so what is in it was not checked.", machine.disk.spell(folder)));
  }
  if (!application.scan.complete) {
    application.notes.push_back(
        message("The folder holds over {} files, and the rest were not checked.", kMostScannedNames));
  }
  return application;
}

bool has_loadstone(const Disk& disk, const Application& application) {
  const auto is_ours = [&](const std::string& file) {
    return role_of(file) == Role::Ort && is_loadstone(disk.binary(file));
  };
  return is_ours(application.file) || std::ranges::any_of(application.scan.libraries, is_ours);
}

std::optional<System> system_of_target(const std::string& path, System preferred) {
  const Disk disk(platform::this_system(), "", true);
  const Scan scan = disk.is_folder(path) ? scan_folder(disk, path, kMostNamesAtAGlance) : Scan{{path}};
  // Programs take precedence over libraries, since an application may carry libraries for every system.
  const auto system_among = [&](const std::vector<std::string>& files, bool programs) {
    std::optional<System> found;
    for (const std::string& file : files) {
      if (programs && folder_of(file) != disk.look(path).path) break;
      const Binary& binary = disk.binary(file);
      if (binary.managed && !binary.program) continue;
      const std::string name = lower_case(file);
      if (binary.format == Format::None && !matches(name, "*.dll|*.pyd|*.exe|*.dylib|*.so|*.so.*")) continue;
      const System system = binary.format == Format::Pe || matches(name, "*.dll|*.pyd|*.exe") ? System::Windows
                            : binary.format == Format::MachO || name.ends_with(".dylib")      ? System::MacOs
                                                                                              : System::Linux;
      if (!found || system == preferred) found = system;
      if (found == preferred) break;
    }
    return found;
  };
  const std::optional<System> of_programs = system_among(scan.others, true);
  return of_programs ? of_programs : system_among(scan.libraries, false);
}

}  // namespace loadstone::doctor
