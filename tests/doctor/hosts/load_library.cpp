// load_library.exe FLAGS PATH FOLDER DLL
// Loads the DLL with those flags and that PATH, after adding FOLDER unless it is "-". Prints the error, and then the
// file of every module in the process.
#include <windows.h>
// This needs windows.h first.
#include <psapi.h>
#include <stdio.h>

extern "C" int wmain(int, wchar_t** arguments) {
  const DWORD flags = wcstoul(arguments[1], nullptr, 0);
  SetEnvironmentVariableW(L"PATH", arguments[2]);
  if (wcscmp(arguments[3], L"-") != 0) {
    flags >= LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR ? void(AddDllDirectory(arguments[3]))
                                              : void(SetDllDirectoryW(arguments[3]));
  }
  printf("%lu\n", LoadLibraryExW(arguments[4], nullptr, flags) != nullptr ? 0 : GetLastError());

  HMODULE modules[256];
  DWORD size = 0;
  K32EnumProcessModules(GetCurrentProcess(), modules, sizeof modules, &size);
  for (DWORD i = 0; i < size / sizeof(HMODULE); ++i) {
    wchar_t wide[MAX_PATH];
    char path[3 * MAX_PATH];
    GetModuleFileNameW(modules[i], wide, MAX_PATH);
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, sizeof path, nullptr, nullptr);
    puts(path);
  }
  fflush(stdout);
  return TerminateProcess(GetCurrentProcess(), 0);
}
