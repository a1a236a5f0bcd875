#include "base/platform/terminal.h"

#include <algorithm>

#include "base/platform/path_text.h"
#include "base/platform/process.h"

#ifdef _WIN32
#include <io.h>
#include <windows.h>
#else
#include <unistd.h>
#endif

namespace loadstone::platform {

#ifdef _WIN32
namespace {

HANDLE handle_of(std::FILE* stream) { return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream))); }

// Before Windows 10, a console neither shows UTF-8 reliably nor takes more than about 64 KB at once.
bool write_to_console(HANDLE console, std::wstring_view text) {
  for (DWORD written = 0; !text.empty(); text.remove_prefix(written)) {
    auto count = static_cast<DWORD>(std::min<size_t>(text.size(), 8192));
    if (count < text.size() && IS_HIGH_SURROGATE(text[count - 1])) --count;
    if (!WriteConsoleW(console, text.data(), count, &written, nullptr) || written == 0) return false;
  }
  return true;
}

}  // namespace
#endif

void prepare_terminal() {
#ifdef _WIN32
  for (const DWORD stream : {STD_OUTPUT_HANDLE, STD_ERROR_HANDLE}) {
    HANDLE console = GetStdHandle(stream);
    if (DWORD mode = 0; GetConsoleMode(console, &mode))
      SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }
#endif
}

bool write_text(std::FILE* stream, std::string_view text) {
#ifdef _WIN32
  if (DWORD mode = 0; GetConsoleMode(handle_of(stream), &mode))
    return write_to_console(handle_of(stream), path_from_text(text).native());
#endif
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
}

bool wants_colour(std::FILE* stream) {
  if (!environment_variable("NO_COLOR").empty() || environment_variable("TERM") == "dumb") return false;
#ifdef _WIN32
  DWORD mode = 0;
  return GetConsoleMode(handle_of(stream), &mode) && (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
#else
  return isatty(fileno(stream)) != 0;
#endif
}

}  // namespace loadstone::platform
