#include "doctor/repair/script.h"

#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/shell.h"

namespace loadstone::doctor {
namespace {

constexpr const char* kShellWheels = R"(folder={0}
mkdir -p "$folder"
work=$(mktemp -d "$folder/.loadstone-XXXXXX")
trap 'rm -rf "$work"' EXIT
{1} --target "$work" \
  {2}
for file in "$work"/*/*.so* "$work"/*/*/lib/*.so*; do
  if [ -f "$file" ] && [ ! -e "$folder/${{file##*/}}" ]; then mv "$file" "$folder"; fi
done
rm -rf "$work"
)";

constexpr const char* kPowerShellWheels = R"($folder = {0}
$partsFolder = {3}
$work = Join-Path ([IO.Path]::GetTempPath()) ([IO.Path]::GetRandomFileName())
try {{
  {1} --target $work `
    {2}
  if ($LASTEXITCODE -ne 0) {{ throw 'The download failed. It needs Python with pip: winget install Python.Python.3.12' }}
  foreach ($file in Get-ChildItem -LiteralPath $work -Recurse -Filter *.dll) {{
    # cuDNN loads its own parts by the standard search.
    $to = if ($file.Name -like 'cudnn_*' -or $file.Name -like 'nvrtc*') {{ $partsFolder }} else {{ $folder }}
    $path = [IO.Path]::Combine([IO.Directory]::CreateDirectory($to).FullName, $file.Name)
    if (-not [IO.File]::Exists($path)) {{ $file.MoveTo($path) }}
  }}
}} finally {{
  if (Test-Path -LiteralPath $work) {{ Remove-Item -LiteralPath $work -Recurse -Force }}
}}
)";

constexpr const char* kPowerShellRedistributable =
    R"($installer = Join-Path ([IO.Path]::GetTempPath()) 'vc_redist.{0}.exe'
Invoke-WebRequest -UseBasicParsing -Uri {1} -OutFile $installer
if ((Get-AuthenticodeSignature -LiteralPath $installer).Status -ne 'Valid') {{ throw 'The installer is not signed.' }}
$code = (Start-Process -FilePath $installer -ArgumentList '/install', '/passive', '/norestart' -Wait -PassThru).ExitCode
# 1638: a newer one is there. 3010: done, and Windows wants to restart.
if ($code -notin 0, 1638, 3010) {{ throw "The installer failed with $code." }}
)";

class ScriptWriter {
 public:
  ScriptWriter(const Machine& machine, const Diagnosis& diagnosis)
      : machine_(machine), application_(diagnosis.application) {
    // Without a byte-order mark, Windows PowerShell reads a script in the system's code page.
    text_ = machine.windows() ? "\xEF\xBB\xBF" : "#!/bin/sh\n";
    comment(message("Written by loadstone doctor. Read it, then run it with: {} FILE",
                    machine.windows() ? "powershell -ExecutionPolicy Bypass -File" : "sh"));
    text_ +=
        machine.windows() ? "$ErrorActionPreference = 'Stop'\n$ProgressPreference = 'SilentlyContinue'\n" : "set -eu\n";
  }

  void add(const Problem& problem) {
    const Installs& installs = problem.installs;
    const bool installs_something =
        !installs.commands.empty() || !installs.wheels.empty() || !installs.redistributable.empty();
    // A warning about TensorRT only says that it is not installed.
    const bool unwanted = identify(problem.culprits[0].library).role() == Role::TensorRt || !installs_something;
    if (!problem.is_error() && unwanted) return;
    text_ += "\n";
    comment(problem.message.substr(0, problem.message.find(". ")) + ".");
    for (const std::string& command : installs.commands) run(command);
    if (!installs.wheels.empty()) gather_wheels(installs);
    if (!installs.redistributable.empty() && !has(redistributables_, installs.redistributable)) {
      redistributables_.push_back(installs.redistributable);
      text_ +=
          message(kPowerShellRedistributable, installs.redistributable, redistributable_link(installs.redistributable));
    }
    if (installs_something) return;
    has_local_cure_ |= !problem.steps.empty();
    comment(problem.steps.empty() ? "This is left to you: " + problem.fix
                                  : "--fix, below, cures this with files that are already here.");
  }

  std::string finish(std::vector<std::string> doctor_again) {
    for (const Installs& installs : downloads_) add_wheels(installs);
    if (has_local_cure_) doctor_again.insert(doctor_again.end(), {"--fix", "--yes"});
    text_ +=
        "\n" + shell_command(machine_.system, doctor_again) + (machine_.windows() ? "\nexit $LASTEXITCODE\n" : "\n");
    return std::move(text_);
  }

 private:
  void comment(const std::string& line) { text_ += "# " + printable(line) + "\n"; }

  void run(const std::string& command) {
    text_ += command + (machine_.windows() ? "\nif ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }\n" : "\n");
  }

  std::string path_literal(const std::string& path) const {
    return shell_string(machine_.system, machine_.disk.spell(path));
  }

  // One download for each folder.
  void gather_wheels(const Installs& installs) {
    comment("NVIDIA's wheels, below, have that.");
    const auto known = std::ranges::find(downloads_, installs.folder, &Installs::folder);
    if (known == downloads_.end()) return downloads_.push_back(installs);
    for (const std::string& wheel : installs.wheels) add_once(known->wheels, wheel);
  }

  void add_wheels(const Installs& installs) {
    std::vector<std::string> wheels;
    for (const std::string& wheel : installs.wheels) wheels.push_back(shell_word(machine_.system, wheel));
    std::vector<std::string> options{"install", "--no-deps"};
    // TensorRT's packages are source distributions that fetch the real wheel, so they cannot be limited to binaries.
    if (machine_.windows() && !contains(join(wheels, " "), "tensorrt")) {
      options.insert(options.end(), {"--platform", "win_amd64", "--only-binary", ":all:"});
    }
    const std::string pip = pip_command(machine_, application_, options);
    const std::string folder = installs.folder.empty() ? own_folder() : installs.folder;
    text_ += "\n";
    comment("Takes the libraries from NVIDIA's wheels, and replaces no file.");
    if (machine_.windows()) {
      text_ += message(kPowerShellWheels, path_literal(folder), pip, join(wheels, " `\n    "),
                       path_literal(installs.parts_folder.empty() ? folder : installs.parts_folder));
    } else {
      text_ += message(kShellWheels, path_literal(folder), pip, join(wheels, " \\\n  "));
    }
    if (installs.folder.empty()) extend_path(folder);
  }

  std::string own_folder() const {
    const bool of_the_system = application_.python && machine_.protects_folder(application_.python->packages);
    const bool usable = !of_the_system && !machine_.protects_folder(application_.folder);
    return usable ? join_path(application_.folder, "nvidia-libraries")
                  : machine_.disk.locate(machine_.windows() ? R"(C:\nvidia-libraries)" : "/opt/nvidia-libraries");
  }

  void extend_path(const std::string& folder) {
    const std::string command = extend_path_command(machine_, folder);
    const std::string literal = shell_string(machine_.system, command);
    comment(message("This host searches no folder of its own, so the new one goes on {}.", machine_.path_name()));
    text_ += command + "\n";
    const std::string activate = join_path(application_.folder, "bin/activate");
    if (machine_.windows() || !application_.python || !application_.python->virtual_environment ||
        !machine_.disk.is_file(activate)) {
      text_ += message("{} 'Before you start the program, run:' {}\n",
                       machine_.windows() ? "Write-Output" : R"(printf '%s\n')", literal);
      return;
    }
    text_ += message("grep -qxF -e {0} {1} || printf '\\n%s\\n' {0} >> {1}\n", literal, path_literal(activate));
    text_ += "echo 'Activate the environment again before you start the program.'\n";
  }

  const Machine& machine_;
  const Application& application_;
  std::string text_;
  std::vector<Installs> downloads_;
  std::vector<std::string> redistributables_;
  bool has_local_cure_ = false;
};

}  // namespace

std::string install_script(const Machine& machine, const Diagnosis& diagnosis, std::vector<std::string> doctor_again) {
  std::vector<Problem> problems = diagnosis.problems;
  // Package conflicts are fixed first, because reinstalling a package may empty a folder that the other steps fill.
  std::ranges::stable_partition(problems, [](const Problem& problem) { return problem.kind == Kind::PackageConflict; });
  ScriptWriter writer(machine, diagnosis);
  for (const Problem& problem : problems) writer.add(problem);
  return writer.finish(std::move(doctor_again));
}

}  // namespace loadstone::doctor
