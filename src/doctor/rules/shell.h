// Commands for the user to run: in PowerShell on Windows, and in a POSIX shell elsewhere.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "doctor/target/application.h"

namespace loadstone::doctor {

// Quotes one argument, so that neither the shell nor the terminal interprets anything in it.
std::string shell_word(platform::System system, std::string_view text);

// Like shell_word, but always adds quotes, as PowerShell's expressions need.
std::string shell_string(platform::System system, std::string_view text);

std::string shell_command(platform::System system, const std::vector<std::string>& words);

// Runs the application's own pip, or else that of the machine.
std::string pip_command(const Machine& machine, const Application& application, std::vector<std::string> words);

// Returns a command that puts the folder first on the library search path, for the current shell.
std::string extend_path_command(const Machine& machine, const std::string& folder);

// Returns a command that has the library loaded into every program that the shell starts.
std::string preload_command(const Machine& machine, const std::string& library);

// Returns a command that takes the folder off that path.
std::string shorten_path_command(const Machine& machine, const std::string& folder);

}  // namespace loadstone::doctor
