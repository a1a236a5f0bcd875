#include "doctor/rules/shell.h"

#include "base/format.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace loadstone::doctor {
namespace {

std::string posix_string(std::string_view text) {
  if (printable(text) == text) return "'" + replace_all(text, "'", R"('\'')") + "'";
  std::string escaped;
  for (const char byte : text) {
    const bool plain = is_letter(byte) || is_digit(byte) || byte == '/' || byte == '.';
    escaped += plain ? std::string(1, byte) : message("\\{:03o}", static_cast<unsigned>(static_cast<uint8_t>(byte)));
  }
  return "\"$(printf '" + escaped + "')\"";
}

std::string powershell_string(std::string_view text) {
  std::string quoted = "'";
  bool joined = false;
  while (!text.empty()) {
    const Utf8Character character = decode_utf8(text);
    const std::string_view bytes = text.substr(0, std::max<size_t>(character.length, 1));
    text.remove_prefix(bytes.size());
    if (printable(bytes) != bytes) {
      quoted += message("' + [char]{} + '", character.length > 0 ? static_cast<unsigned>(character.code) : 0xFFFD);
      joined = true;
      continue;
    }
    // PowerShell takes typographic quotes for quotes too.
    if (character.code == '\'' || (character.code >= 0x2018 && character.code <= 0x201B)) quoted += bytes;
    quoted += bytes;
  }
  return joined ? "(" + quoted + "')" : quoted + "'";
}

}  // namespace

std::string shell_string(System system, std::string_view text) {
  return system == System::Windows ? powershell_string(text) : posix_string(text);
}

std::string shell_word(System system, std::string_view text) {
  const std::string_view safe = system == System::Windows ? "_-./:=\\" : "_-./:=+";
  const bool plain = !text.empty() && std::ranges::all_of(text, [&](char character) {
    return is_letter(character) || is_digit(character) || safe.find(character) != safe.npos;
  });
  return plain ? std::string(text) : shell_string(system, text);
}

std::string shell_command(System system, const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  for (const std::string& word : words) quoted.push_back(shell_word(system, word));
  return (system == System::Windows && quoted[0] != words[0] ? "& " : "") + join(quoted, " ");
}

std::string pip_command(const Machine& machine, const Application& application, std::vector<std::string> words) {
  const bool known = application.python && !application.python->command.empty();
  const std::string usual = machine.windows() ? "python" : "python3";
  words.insert(words.begin(), {known ? machine.disk.spell(application.python->command) : usual, "-m", "pip"});
  return shell_command(machine.system, words);
}

std::string extend_path_command(const Machine& machine, const std::string& folder) {
  const std::string spelled = machine.disk.spell(folder);
  if (machine.windows()) return message("$env:PATH = {} + $env:PATH", shell_string(machine.system, spelled + ";"));
  return message("export {0}={1}\"${{{0}:+:${0}}}\"", machine.path_name(), shell_word(machine.system, spelled));
}

std::string preload_command(const Machine& machine, const std::string& library) {
  return "export LD_PRELOAD=" + shell_word(machine.system, machine.disk.spell(library));
}

std::string shorten_path_command(const Machine& machine, const std::string& folder) {
  std::vector<std::string> kept;
  for (const PathEntry& entry : machine.path) {
    if (!machine.disk.same(entry.folder, folder)) kept.push_back(entry.text);
  }
  if (machine.windows()) return "$env:PATH = " + shell_string(machine.system, join(kept, ";"));
  return kept.empty() ? "unset " + machine.path_name()
                      : message("export {}={}", machine.path_name(), shell_word(machine.system, join(kept, ":")));
}

}  // namespace loadstone::doctor
