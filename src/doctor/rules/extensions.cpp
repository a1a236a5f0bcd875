// Python extensions whose files all load, and that do not fit the rest of their environment.
#include "base/format.h"
#include "doctor/binary/mentions.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"
#include "doctor/rules/owners.h"

namespace loadstone::doctor {
namespace {

// NumPy's headers compile in the name of its core module, which NumPy 2 changed.
bool is_built_for_numpy_1(const Disk& disk, const std::string& file) {
  const auto mentions = [&](std::string_view text) {
    Bytes bytes = disk.open(file);
    return !text_after(bytes, disk.binary(file), text).empty();
  };
  return mentions("_ARRAY_API not foun") && mentions("numpy.core.") && !mentions("numpy._core._multiarray_umat");
}

void check_numpy(const Evidence& evidence, const PythonEnvironment& python, std::vector<Problem>& problems) {
  const std::vector<std::string> installed = evidence.disk().match(python.packages, "numpy-*.dist-info");
  const Version numpy = installed.empty() ? Version() : Version::in(base_name(installed.back()));
  if (numpy < Version{{2}}) return;
  std::set<std::string> seen;
  evidence.for_each_dependency([&](const Dependency& dependency) {
    if (dependency.link().request.method != Method::PythonExtension || dependency.module() == nullptr) return;
    const std::string& file = dependency.module()->path;
    if (!is_within(file, python.packages) || !is_built_for_numpy_1(evidence.disk(), file)) return;
    const std::vector<Package> owners = owners_of(evidence, file);
    if (!seen.insert(owners.empty() ? file : owners[0].name).second) return;
    Problem problem{
        Kind::WrongVersion,
        dependency.severity(),
        message("{} will not import.", dependency.library()),
        {dependency.culprit({file})},
        message("{} is built for NumPy 1, and this environment has NumPy {}:", name_with_owner(evidence, file), numpy)};
    problem.reason = "numpy-abi";
    const std::string newer =
        owners.empty() ? "" : owners[0].name + (role_of(file) == Role::Ort ? ">=1.19" : ">" + owners[0].version);
    set_fix(problem, "upgrade it, or go back to NumPy 1 with pip install \"numpy<2\"",
            owners.empty() ? "" : install_command(evidence, owners[0], newer));
    problems.push_back(std::move(problem));
  });
}

// "3.11", from python311.dll or from a name such as _core.cpython-311-x86_64-linux-gnu.so. Empty if it has none.
std::string python_release_in(const std::string& name) {
  for (const char* tag : {".cpython-3", ".cp3", "python3"}) {
    const size_t at = name.find(tag);
    const std::string minor = at == name.npos ? "" : name.substr(at + std::string_view(tag).size());
    if (matches(minor, "#*|.#*")) return message("3.{}", Version::in(minor).first(1));
  }
  return "";
}

void check_python_release(const Evidence& evidence, const PythonEnvironment& python, std::vector<Problem>& problems) {
  const Disk& disk = evidence.disk();
  std::string own = python_release_in(base_name(folder_of(python.packages)));
  for (const std::string& file : disk.match(evidence.application.host.program_folder, "python3*.dll")) {
    if (Version::in(python_release_in(base_name(file))) > Version::in(own)) own = python_release_in(base_name(file));
  }
  evidence.for_each_dependency([&](const Dependency& dependency) {
    if (own.empty() || dependency.link().request.method != Method::PythonExtension || dependency.module() == nullptr)
      return;
    const std::string& file = dependency.module()->path;
    std::string built = python_release_in(base_name(file));
    for (const Import& import : dependency.module()->binary->imports) {
      if (matches(fold_case(import.library), "python3#*.dll")) built = python_release_in(fold_case(import.library));
    }
    // A package may have one for each release.
    const std::vector<std::string> builds =
        disk.match(folder_of(file), base_name(file).substr(0, base_name(file).find('.')) + ".*");
    const auto fits = [&](const std::string& other) {
      return other != file && python_release_in(base_name(other)) == own;
    };
    if (built.empty() || built == own || std::ranges::any_of(builds, fits)) return;
    const std::vector<Package> owners = owners_of(evidence, file);
    Problem problem{
        Kind::WrongVersion,
        dependency.severity(),
        message("{} will not import.", dependency.library()),
        {dependency.culprit({file})},
        message("{} is built for Python {}, and this is Python {}:", name_with_owner(evidence, file), built, own)};
    problem.reason = "python-abi|undefined-symbol|not-found";
    set_fix(problem,
            owners.empty() ? "delete it, or install it again with this Python" : "install it again with this Python",
            owners.empty() ? "" : reinstall_command(evidence, owners[0]));
    problems.insert(problems.begin(), std::move(problem));
  });
}

// Intel's and LLVM's OpenMP runtimes end the process when they meet another copy.
void check_openmp(const Evidence& evidence, std::vector<Problem>& problems) {
  const Disk& disk = evidence.disk();
  const auto is_runtime = [](const std::string& file) {
    return matches(identify(base_name(file)).stem, "libiomp5md|libomp|libomp140*|iomp5|omp");
  };
  std::vector<std::string> copies;
  const auto add = [&](const std::string& file) {
    const auto is_it = [&](const std::string& other) { return disk.same(other, file); };
    if (is_runtime(file) && std::ranges::none_of(copies, is_it)) copies.push_back(file);
  };
  evidence.for_each_dependency([&](const Dependency& dependency) {
    if (dependency.module() != nullptr) add(dependency.module()->path);
  });
  const size_t used = copies.size();
  // PyTorch loads its own by path. Elsewhere one name is loaded only once, so that only a message shows a clash.
  const bool reported = evidence.application.failure.is("two-openmp");
  if (!reported && !evidence.machine.windows()) return;
  for (const char* stem : {"libiomp5md", "libomp", "iomp5", "omp"}) {
    for (const std::string& file : evidence.copies.with_stem(stem)) {
      if (is_within(file, evidence.application.folder) && (reported || identify(base_name(file)).stem == "libiomp5md"))
        add(file);
    }
  }
  const auto is_of_torch = [](const std::string& file) { return contains(fold_case(file), "/torch/lib/"); };
  if (copies.size() < 2 || (!reported && std::ranges::none_of(copies, is_of_torch))) return;

  std::vector<std::string> names;
  for (const std::string& file : copies) names.push_back(name_with_owner(evidence, file));
  Problem problem{
      Kind::PackageConflict,
      used > 1 ? Severity::Error : Severity::Warning,
      "A program that uses both OpenMP runtimes will end with OMP: Error #15.",
      {{base_name(copies[0]), {}, copies}},
      message("A process can have only one, and the environment has {}:", join_words(names)),
      "keep one. Take the packages that use them all from pip, or all from conda-forge. KMP_DUPLICATE_LIB_OK hides the "
      "error, and may give wrong results"};
  problem.reason = "two-openmp";
  problems.push_back(std::move(problem));
}

}  // namespace

void check_extensions(const Evidence& evidence, std::vector<Problem>& problems) {
  if (!evidence.application.python) return;
  check_numpy(evidence, *evidence.application.python, problems);
  check_python_release(evidence, *evidence.application.python, problems);
  check_openmp(evidence, problems);
}

}  // namespace loadstone::doctor
