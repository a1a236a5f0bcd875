#include "doctor/failed_load.h"

#include "base/format.h"
#include "base/platform/files.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/report/report.h"

namespace loadstone::doctor {

std::string explain_failed_load(const std::string& library) {
  Options options{.program = platform::text_of_path(platform::own_program())};
  if (library == base_name(library)) {
    if (platform::this_system() != System::Windows && !has_library_name(library))
      return "Give the library's path, or its whole file name.";
    options.target = options.program;
    options.failure = LoadFailure{.library = {library}, .asked_by_ort = true};
  } else {
    options.target = library;
    // The caller used LOAD_WITH_ALTERED_SEARCH_PATH, so Windows also searched the library's own folder for its imports.
    if (platform::this_system() == System::Windows) options.added_folders = {folder_of(absolute_path(library))};
  }
  try {
    if (!options.failure && !std::filesystem::exists(platform::system_path_from_text(library)))
      return "There is no such file. Check the path.";
    Examination examination(options);
    const Diagnosis diagnosis = examination.diagnose();
    if (diagnosis.loads()) return "Doctor finds no fault in its files. `loadstone doctor FILE --probe` looks further.";
    return std::string(trim(text_report(examination.machine(), diagnosis, false)));
  } catch (const std::exception& error) {
    return message("Doctor could not examine it: {}", error.what());
  }
}

}  // namespace loadstone::doctor
