// Part of the command alone, which delay-loads the Universal C Runtime. Windows 7 and 8.1 have that only after an
// update.

#ifdef _WIN32
#include <windows.h>
// This one needs windows.h first.
#include <delayimp.h>

namespace {

// It runs before main, and may call nothing of the C runtime.
FARPROC WINAPI name_the_missing_update(unsigned, DelayLoadInfo*) {
  static constexpr char kText[] =
      "error: this Windows lacks the Universal C Runtime, which Loadstone's command and library need.\r\n"
      "Install the update KB2999226, from Windows Update or the Microsoft Update Catalog.\r\n"
      "It needs Service Pack 1 on Windows 7, and KB2919355 on Windows 8.1.\r\n";
  DWORD written = 0;
  WriteFile(GetStdHandle(STD_ERROR_HANDLE), kText, sizeof kText - 1, &written, nullptr);
  ExitProcess(2);
}

}  // namespace

extern "C" {
PfnDliHook __pfnDliFailureHook2 = name_the_missing_update;
}
#endif
