#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace loadstone::platform {

// Never 0, and different in a forked child.
int64_t process_number();

// Tells apart the threads that are alive.
uint32_t thread_number();

// A steady clock that may be 16 ms behind, and costs only a few nanoseconds to read.
int64_t coarse_milliseconds();

// To an attached debugger, on Windows. Elsewhere it does nothing.
void write_to_debugger(std::string_view text);

// In UTF-8 on Windows. Empty when the variable is not set.
std::string environment_variable(const char* name);

// The file of the running program. Empty if the system does not tell.
std::filesystem::path own_program();

enum class System { Windows, Linux, MacOs };
System this_system();

}  // namespace loadstone::platform
