#include "doctor/target/application.h"

#include <set>

#include "base/format.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/paths.h"
#include "doctor/target/python_loads.h"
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
        loaded_copy_(query.loaded_copy),
        application_(application),
        host_(application.host) {}

  void plan() {
    const std::string& file = application_.file;
    if (host_.kind == HostKind::Java && !application_.is_jdk) plan_jars();
    if (file.ends_with(".jar")) {
      // Its libraries are all that there is to check.
    } else if (!file.empty() && file != host_.program && !disk_.binary(file).managed) {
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
    // Two runtimes meet only across loads.
    if (!failure_.library.empty() && !failure_.is("two-openmp")) narrow_to_failure();
    for (Scenario& scenario : application_.scenarios) {
      if (!loaded_copy_.empty()) impose_loaded_copy(scenario);
      const bool is_program = scenario.requests.empty();
      if (!application_.jvm.empty() && !is_program) scenario.requests.insert(scenario.requests.begin(), jvm_request());
    }
    add_alternative_architecture();
  }

 private:
  Scenario& add(const Host& host, std::vector<Request> requests) {
    return application_.scenarios.emplace_back(Scenario{host, std::move(requests)});
  }

  // Java's launcher loads this first.
  Request jvm_request() const { return {.name = application_.jvm, .timing = Timing::RunTime, .global = true}; }

  // A message shows which copy was loaded, even if a library or a setting that doctor does not know led to it.
  void impose_loaded_copy(Scenario& scenario) const {
    if (machine_.windows()) {
      if (role_of(loaded_copy_) == Role::VisualCpp) scenario.requests.insert(scenario.requests.begin(), {loaded_copy_});
      return;
    }
    const auto is_it = [&](const Module& module) { return disk_.same(module.path, loaded_copy_); };
    if (std::ranges::none_of(simulate(machine_, scenario).process.modules, is_it))
      scenario.host.loaded_first = loaded_copy_;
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
    if (const std::string torch = torch_folder_for(disk_, application_, library); !torch.empty())
      add_once(machine_.windows() ? host.added_folders : host.bundled_folders, torch);
    // The libraries of a repaired wheel find each other through the run path of the extension that loads them.
    if (folder_of(library).ends_with(".libs")) add_once(host.bundled_folders, folder_of(library));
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

  void plan_jars() {
    for (const std::string& file : jni_libraries_in_jars(machine_, application_)) {
      Host host = host_;
      host.bundled_folders.push_back(folder_of(file));
      add(host, {{.name = file, .method = Method::Unknown}});
    }
  }

  void plan_dotnet() {
    if (!application_.file.empty()) application_.scan = scan_folder(disk_, application_.folder);
    add(host_, dotnet_requests(machine_, application_, host_));
  }

  void plan_python() {
    std::vector<std::string> files = application_.scan.libraries;
    std::erase_if(files, [&](const std::string& file) { return !is_for_this_system(file); });
    for (const PythonLoad& load : python_loads(disk_, application_, files)) {
      Request request = request_for(load.file);
      request.optional = load.optional;
      add(host_for(load.file), {request}).may_prepare_search = load.may_prepare_search;
    }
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
    if (host_.kind == HostKind::Node || host_.kind == HostKind::Java) return;
    if (!host_.program.empty()) return void(add(host_, plug_ins_of(host_.program)));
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
    // A package has prebuilt add-ons for every system, but builds only for the one that it was installed on.
    if (matches(file, "*/build/Release/*.node")) return true;
    if (binary.format != Format::None) return binary.format == machine_.binary_format();
    if (contains(binary.damage, "linker") || !(has_library_name(file) || lower_case(file).ends_with(".exe")))
      return false;
    return matches(lower_case(file), "*.dll|*.pyd|*.exe") == machine_.windows() || lower_case(file).ends_with(".node");
  }

  // Whether the host must load this very file, since it was built in place or has no other build beside it.
  bool is_the_only_build(const std::string& file) const {
    if (matches(file, "*/build/Release/*.node")) return true;
    if (host_.kind != HostKind::Java || !is_jni_library(disk_.binary(file))) return false;
    return std::ranges::none_of(application_.scan.libraries, [&](const std::string& other) {
      return is_jni_library(disk_.binary(other)) && disk_.binary(other).fits(host_.architecture);
    });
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
      const bool fits =
          binary.fits(host.architecture) || binary.architecture == Architecture::Unknown || is_the_only_build(file);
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
        // A JDK has libraries for windows and sound, which a server never loads. One with much static thread-local data
        // is meant to be linked to a program.
        const bool doubtful =
            has_dotnet || application_.is_jdk || disk_.binary(file).static_tls > 0 ||
            (disk_.binary(file).sound() && !disk_.binary(file).fits(host.architecture) && !is_the_only_build(file));
        request.optional = doubtful && !essential;
        add(host, {request});
        if (folder_of(file).ends_with(".libs"))
          application_.scenarios.back().host.bundled_folders.push_back(folder_of(file));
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
    bool is_asked_for = false;
    for (Scenario scenario : application_.scenarios) {
      scenario.named = name;
      if (provider && scenario.provider.empty()) scenario.provider = name;
      const Process process = simulate(machine_, scenario).process;
      // What a jar unpacks gets a longer name, which is new each time.
      const auto is_named = [&](const std::string& other) {
        const bool may_be_unpacked =
            is_temporary(failure_.library[0]) || contains(lower_case(name), identify(base_name(other)).stem);
        return same_library(base_name(other), name) || (Disk::is_in_jar(other) && may_be_unpacked);
      };
      if (std::ranges::none_of(process.links, is_named, &Link::name)) continue;
      // A library that ONNX Runtime asks for by name is not found just because it is somewhere in the folder.
      const bool guessed = scenario.requests.size() == 1 && is_named(scenario.requests[0].name) &&
                           contains(scenario.requests[0].name, "/");
      if (guessed && !provider && application_.file.empty() && asked_by_bare_name()) continue;
      is_asked_for |= !guessed || provider || !application_.file.empty() || failure_.absent != failure_.library[0];
      scenario.may_prepare_search = false;
      for (Request& request : scenario.requests) {
        if (is_named(request.name) && !failure_.symbol.empty()) add_once(request.symbols, failure_.symbol);
      }
      kept.push_back(std::move(scenario));
    }
    // Java has said that it found no such file, so there is no load to follow.
    if (!is_asked_for && !failure_.is("java-path"))
      kept.push_back(scenario_asking_for(provider ? "onnxruntime" : name));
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
  const std::string& loaded_copy_;
  Application& application_;
  const Host& host_;
};

}  // namespace

Application find_application(const Machine& machine, const Query& query) {
  Application application{.failure = query.failure};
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
