// dlopen now|lazy LIBRARY
// Prints "ok" or the error, and then the file of every module in the process.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>

int main(int, char** arguments) {
  std::puts(dlopen(arguments[2], arguments[1][0] == 'n' ? RTLD_NOW : RTLD_LAZY) != nullptr ? "ok" : dlerror());
  dl_iterate_phdr([](dl_phdr_info* module, size_t, void*) { return std::puts(module->dlpi_name) < 0 ? 1 : 0; },
                  nullptr);
  std::fflush(stdout);
  _exit(0);
}
