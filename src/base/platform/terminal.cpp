#include "base/platform/terminal.h"

#include "base/platform/process.h"

#ifdef _WIN32
#include <io.h>
#include <windows.h>
#else
#include <unistd.h>
#endif

namespace loadstone::platform {

void prepare_terminal() {
#ifdef _WIN32
  SetConsoleOutputCP(CP_UTF8);
  for (const DWORD stream : {STD_OUTPUT_HANDLE, STD_ERROR_HANDLE}) {
    HANDLE console = GetStdHandle(stream);
    if (DWORD mode = 0; GetConsoleMode(console, &mode))
      SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }
#endif
}

bool wants_colour(std::FILE* stream) {
  if (!environment_variable("NO_COLOR").empty() || environment_variable("TERM") == "dumb") return false;
#ifdef _WIN32
  DWORD mode = 0;
  return GetConsoleMode(reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream))), &mode) != 0;
#else
  return isatty(fileno(stream)) != 0;
#endif
}

}  // namespace loadstone::platform
