#include "base/platform/child_process.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/platform/files.h"
#include "base/utf8.h"

#ifdef _WIN32
#include <windows.h>

#include <memory>
#else
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif
#endif

namespace loadstone::platform {
namespace {

constexpr size_t kOutputLimit = 1 << 20;
constexpr int kPollMilliseconds = 5;
using Clock = std::chrono::steady_clock;

// Adds "NAME=value" entries in place of those of the same names.
void set_variables(std::vector<std::string>& entries, const Variables& variables) {
  for (const auto& [name, value] : variables) {
    const std::string start = lower_case(name) + "=";
    std::erase_if(entries, [&](const std::string& entry) { return lower_case(entry).starts_with(start); });
    entries.push_back(name + "=" + value);
  }
}

#ifdef _WIN32
struct CloseObject {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, CloseObject>;

// As the C runtime splits a command line: backslashes are special only before a quote.
std::string quote_argument(std::string_view argument) {
  std::string quoted = "\"";
  size_t backslashes = 0;
  for (const char character : argument) {
    if (character == '"') quoted.append(backslashes + 1, '\\');
    backslashes = character == '\\' ? backslashes + 1 : 0;
    quoted += character;
  }
  return quoted.append(backslashes, '\\') + '"';
}

std::wstring environment_block(const Variables& variables) {
  std::vector<std::string> entries;
  wchar_t* inherited = GetEnvironmentStringsW();
  for (const wchar_t* entry = inherited; *entry != 0; entry += wcslen(entry) + 1) {
    entries.push_back(text_of_path(entry));
  }
  FreeEnvironmentStringsW(inherited);
  set_variables(entries, variables);
  std::wstring block;
  for (const std::string& entry : entries) block += path_from_text(entry).native() + L'\0';
  return block;
}
#endif

}  // namespace

#ifdef _WIN32
ChildResult run_child(const std::vector<std::string>& command, const Variables& variables,
                      std::chrono::milliseconds limit) {
  ChildResult result;
  SECURITY_ATTRIBUTES inheritable{sizeof inheritable, nullptr, TRUE};
  STARTUPINFOW start{.cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES};
  HANDLE pipe = nullptr;
  if (!CreatePipe(&pipe, &start.hStdOutput, &inheritable, 0)) return result;
  const Handle reading(pipe);
  const Handle writing(start.hStdOutput);
  start.hStdError = start.hStdOutput;

  std::string line;
  for (const std::string& argument : command) line += quote_argument(argument) + ' ';
  std::wstring wide_line = path_from_text(line).native();
  std::wstring block = environment_block(variables);
  PROCESS_INFORMATION started{};
  // The child inherits this mode, so that a failure shows no dialog box.
  const UINT mode = SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
  const BOOL created =
      CreateProcessW(path_from_text(command[0]).c_str(), wide_line.data(), nullptr, nullptr, TRUE,
                     CREATE_UNICODE_ENVIRONMENT | CREATE_SUSPENDED, block.data(), nullptr, &start, &started);
  SetErrorMode(mode);
  if (!created) return result;
  const Handle process(started.hProcess);
  const Handle thread(started.hThread);
  const Handle job(CreateJobObjectW(nullptr, nullptr));
  AssignProcessToJobObject(job.get(), process.get());
  ResumeThread(thread.get());

  const Clock::time_point deadline = Clock::now() + limit;
  bool ended = false;
  while (!ended && Clock::now() < deadline) {
    ended = WaitForSingleObject(process.get(), kPollMilliseconds) == WAIT_OBJECT_0;
    DWORD waiting = 0;
    if (!PeekNamedPipe(pipe, nullptr, 0, nullptr, &waiting, nullptr) || waiting == 0) continue;
    std::string part(waiting, '\0');
    if (ReadFile(pipe, part.data(), waiting, &waiting, nullptr) && result.output.size() < kOutputLimit) {
      result.output.append(part, 0, waiting);
    }
  }
  DWORD code = 0;
  GetExitCodeProcess(process.get(), &code);
  if (!TerminateJobObject(job.get(), 1) || !ended) TerminateProcess(process.get(), 1);
  result.code = code;
  using End = ChildResult::End;
  result.end = !ended ? End::TimedOut : code >= 0x80000000 ? End::Crashed : End::Exited;
  return result;
}
#else
ChildResult run_child(const std::vector<std::string>& command, const Variables& variables,
                      std::chrono::milliseconds limit) {
  ChildResult result;
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return result;

  std::vector<std::string> arguments = command;
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  set_variables(entries, variables);
  const auto pointers_to = [](std::vector<std::string>& texts) {
    std::vector<char*> pointers(texts.size() + 1);
    std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
    return pointers;
  };

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = posix_spawn(&child, command[0].c_str(), &actions, &attributes, pointers_to(arguments).data(),
                                pointers_to(entries).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);

  if (error == 0) {
    const Clock::time_point deadline = Clock::now() + limit;
    bool ended = false;
    while (Clock::now() < deadline) {
      // Our own writing end stays open, so the pipe is readable only when it has data.
      if (pollfd wanted{ends[0], POLLIN, 0}; poll(&wanted, 1, ended ? 0 : kPollMilliseconds) > 0) {
        std::array<char, 4096> part;
        const ssize_t count = read(ends[0], part.data(), part.size());
        if (count > 0 && result.output.size() < kOutputLimit) result.output.append(part.data(), count);
        continue;
      }
      if (ended) break;
      // Not reaped yet, so that its number cannot pass to another group before the kill below.
      siginfo_t state{};
      ended = waitid(P_PID, child, &state, WEXITED | WNOHANG | WNOWAIT) != 0 || state.si_pid == child;
    }
    kill(-child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    result.code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
    using End = ChildResult::End;
    result.end = !ended ? End::TimedOut : WIFEXITED(status) ? End::Exited : End::Crashed;
  }
  close(ends[0]);
  close(ends[1]);
  return result;
}
#endif

}  // namespace loadstone::platform
