// Commands for the user to run: in PowerShell on Windows, and in a POSIX shell elsewhere.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "doctor/target/application.h"

namespace loadstone::doctor {

// One argument, with nothing in it that the shell would interpret or a terminal would act on.
std::string shell_word(platform::System system, std::string_view text);

// The same, but always a string, as PowerShell's expressions need.
std::string shell_string(platform::System system, std::string_view text);

std::string shell_command(platform::System system, const std::vector<std::string>& words);

// Runs the application's own pip, or else that of the machine.
std::string pip_command(const Machine& machine, const Application& application, std::vector<std::string> words);

// Puts the folder first on PATH or its like, for the rest of the shell's life.
std::string extend_path_command(const Machine& machine, const std::string& folder);

}  // namespace loadstone::doctor
