#include "doctor/probe/probe_child.h"

#include <cstdio>
#include <cstdlib>

#include "base/format.h"
#include "base/platform/dynamic_library.h"
#include "doctor/binary/version.h"

namespace loadstone::doctor {

void obey_probe_orders(const std::vector<std::string>& orders) {
  const auto answer = [](const std::string& error) {
    std::fputs(message("\n{}{}\n", kProbeMark, printable(error)).c_str(), stdout);
    std::fflush(stdout);
  };
  void* library = nullptr;
  for (size_t next = 0; next + 1 < orders.size(); next += 2) {
    const std::string& verb = orders[next];
    const std::string& operand = orders[next + 1];
    if (verb == "set") platform::set_library_folder(operand);
    if (verb == "add") platform::add_library_folder(operand);
    if (verb == "find")
      answer(library == nullptr || platform::find_symbol(library, operand) != nullptr ? "" : "no symbol " + operand);
    if (verb != "load" || ++next + 1 == orders.size()) continue;
    const uint32_t mode = Version::in(operand).numbers[0];
    const auto result =
        platform::load_library(orders[next + 1], {mode, (mode & kBindNow) != 0, (mode & kBindGlobal) != 0});
    library = result.handle;
    answer(result.error);
  }
  std::_Exit(0);
}

std::string probe_child_in_python() {
  return message(R"(import _ctypes, ctypes, importlib, os, sys
def answer(error):
    os.write(1, ("\n{}%s\n" % error.replace("\n", " ")).encode("utf-8", "backslashreplace"))
orders, library = iter(sys.argv[1:]), None
for verb in orders:
    operand = next(orders)
    if verb == "add" and hasattr(os, "add_dll_directory") and os.path.isdir(operand):
        os.add_dll_directory(operand)
    if verb == "find":
        answer("" if library is None or hasattr(library, operand) else "no symbol " + operand)
    if verb == "import":
        sys.path.append(os.path.normpath(next(orders)))
        try:
            importlib.import_module(operand)
            answer("")
        except BaseException as error:
            answer(("%s: %s" % (type(error).__name__, str(error).strip()))[-1000:])
    if verb == "load":
        name, mode, library = next(orders), int(operand), None
        try:
            if os.name == "nt":
                handle = _ctypes.LoadLibrary(os.path.normpath(name), mode)
            else:
                handle = _ctypes.dlopen(name, os.RTLD_GLOBAL if mode & {} else os.RTLD_LOCAL)
            library = ctypes.CDLL(name, handle=handle)
            answer("")
        except OSError as error:
            answer("error %d" % (error.winerror or 126) if os.name == "nt" else str(error))
os._exit(0)
)",
                 kProbeMark, kBindGlobal);
}

}  // namespace loadstone::doctor
