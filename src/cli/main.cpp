#include <CLI/CLI.hpp>
#include <sstream>

#include "base/platform/terminal.h"
#include "base/platform/write_signals.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/cuda_report.h"
#include "cli/doctor.h"
#include "cli/swap.h"
#include "cli/trial.h"
#include "doctor/probe/probe_child.h"
#include "loadstone/loadstone.h"

namespace loadstone::cli {
namespace {

CLI::App& add_command(CLI::App& app, const char* name, const char* description, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.add_option("MODEL", arguments.model, "The .onnx or .ort file")->required()->type_name("");
  command.add_flag("--json", arguments.json, "Print JSON instead of text");
  return command;
}

// An option that may be given many times, with one value each time.
void add_list(CLI::App& command, const std::string& flags, std::vector<std::string>& values, const std::string& form,
              const std::string& description) {
  command
      .add_option_function<std::string>(
          flags, [&](const std::string& value) { values.push_back(value); }, description)
      ->type_name(form)
      ->trigger_on_parse();
}

void add_provider_option(CLI::App& command, Arguments& arguments, const char* description) {
  command.add_option("--provider", arguments.provider, description)
      ->check(CLI::IsMember({"cpu", "cuda", "vulkan"}))
      ->option_text("cpu|cuda|vulkan");
  command
      .add_option("--provider-library", arguments.provider_library,
                  "A vendor's plug-in, which comes before that. This runs its code")
      ->option_text("FILE");
  add_list(command, "--provider-option", arguments.provider_options, "KEY=VALUE",
           "An option of the plug-in, or without one of the provider");
}

void add_session_options(CLI::App& command, Arguments& arguments) {
  add_list(
      command, "-i,--input", arguments.inputs, "NAME=FILE",
      "An input from a .npy, .npz, .pb or .json file, or inline as JSON: x=[[1,2]]. NAME= may be left out where the "
      "file or the model tells it");
  add_list(command, "--dim", arguments.dimensions, "NAME=N",
           "The size of a free axis in random inputs (default 1). For an axis without a name, write INPUT:AXIS=N");
  command.add_option("--threads", arguments.threads, "Threads to use (default: one per core)")
      ->check(CLI::Range(0, 1024))
      ->option_text("N");
  command.add_option("--memory-limit", arguments.memory_limit, "Fail rather than use more, such as 500MB or 2GiB")
      ->transform(CLI::AsSizeValue(true))
      ->option_text("SIZE");
  command.add_flag("--bfloat16", arguments.bfloat16, "Multiply in bfloat16, where the processor has it");
  add_provider_option(command, arguments, "Where to run (default cpu)");
  add_list(command, "--disable-pass", arguments.disabled_passes, "NAME", "Switch one optimization pass off");
}

void add_timing_options(CLI::App& command, Arguments& arguments) {
  CLI::Option* seconds = command.add_option("--seconds", arguments.seconds, "How long to measure (default 2)")
                             ->check(CLI::Range(0.0, 86400.0))
                             ->option_text("S");
  command.add_option("--runs", arguments.runs, "Measure this many runs instead")
      ->check(CLI::Range(1, 100'000'000))
      ->excludes(seconds)
      ->option_text("N");
}

CLI::Option* add_text(CLI::App& command, const char* flag, std::string& value, const char* form,
                      const char* description) {
  const auto not_empty = [](const std::string& text) { return std::string(text.empty() ? "it is empty" : ""); };
  return command.add_option(flag, value, description)->check(not_empty)->option_text(form);
}

void add_optional(CLI::App& command, const char* flag, std::optional<std::string>& value, const char* form,
                  const char* description) {
  command.add_option_function<std::string>(
             flag, [&value](const std::string& text) { value = text; }, description)
      ->type_name(form);
}

// What loads the library, and on which machine.
void add_host_options(CLI::App& command, doctor::Options& options) {
  const std::vector<std::string> hosts(std::begin(doctor::kHostNames), std::end(doctor::kHostNames));
  const auto set_host = [&options, hosts](const std::string& name) {
    options.host = static_cast<doctor::HostKind>(std::ranges::find(hosts, name) - hosts.begin());
  };
  command
      .add_option_function<std::string>("--host", set_host,
                                        "What loads it: exe, python, dotnet, dotnet-framework, node, java or packaged")
      ->check(CLI::IsMember(hosts))
      ->option_text("KIND");
  add_text(command, "--exe", options.program, "FILE", "The program that loads it");
  add_list(command, "--dll-directory", options.added_folders, "DIR",
           "A folder that the program adds with os.add_dll_directory or SetDllDirectory");
  add_text(command, "--root", options.root, "DIR", "Check another machine, whose system drive or root folder is here");
  add_optional(command, "--path", options.path, "LIST", "That machine's PATH or LD_LIBRARY_PATH, as it spells it");
}

CLI::App& add_doctor(CLI::App& app, DoctorArguments& arguments, bool& json) {
  CLI::App& command = *app.add_subcommand("doctor", "Say why a native library will not load, and fix it");
  doctor::Options& options = arguments.options;
  add_text(command, "TARGET", options.target, " ",
           "A library, a program, an application's folder, a Python environment or an unpacked wheel. Without it, this "
           "machine");
  add_optional(command, "--error", options.error, "TEXT|-",
               "A pasted error message or stack trace. - reads standard input");
  add_host_options(command, options);
  add_text(command, "--environment", arguments.environment, "DIR", "")->group("");
  command.add_flag("--clean", options.clean, "Check as if on a new machine, and list what must ship");
  command.add_flag("--tree", arguments.tree, "Show what resolved where, and why");
  CLI::Option* html = add_text(command, "--html", arguments.html, "FILE", "Write a page with the dependency graph");
  command.add_flag("--json", json, "Print JSON instead of text");
  CLI::Option* probe =
      command.add_flag("--probe", arguments.probe, "Really load it, in a child process. This runs its code");
  command.add_option("--probe-limit", arguments.probe_limit, "The seconds that such a process gets (default 30)")
      ->check(CLI::Range(1, 3600))
      ->needs(probe)
      ->option_text("S");
  CLI::Option* script =
      add_text(command, "--script", arguments.script, "FILE", "Write a script that installs what is missing");
  CLI::Option* fix =
      command.add_flag("--fix", arguments.fix, "Cure what files already on the machine can, after asking");
  command.add_flag("-y,--yes", arguments.yes, "Do not ask");
  command.add_flag("--undo", arguments.undo, "Take back what --fix did")
      ->excludes(fix, probe, script, html)
      ->option_text(" ");
  for (CLI::Option* flag : {fix, probe}) flag->option_text(" ");
  return command;
}

const CLI::App& add_swap(CLI::App& app, SwapArguments& arguments, bool& json) {
  CLI::App& command = *app.add_subcommand("swap", "Put Loadstone in place of ONNX Runtime in an application");
  add_text(command, "TARGET", arguments.options.target, " ",
           "An application's folder, its program, one library, or a Python environment")
      ->required();
  CLI::Option* from =
      add_text(command, "--from", arguments.from, "DIR", "A folder with Loadstone's libraries for other platforms");
  CLI::Option* dry_run = command.add_flag("--dry-run", arguments.dry_run, "Show the plan, and change nothing");
  command.add_flag("-y,--yes", arguments.yes, "Do not ask");
  command.add_flag("--undo", arguments.undo, "Put the originals back")->excludes(from, dry_run)->option_text(" ");
  dry_run->option_text(" ");
  command.add_flag("--json", json, "Print JSON instead of text");
  add_host_options(command, arguments.options);
  return command;
}

int parse_and_run(int argc, char** argv, Arguments& arguments) {
  CLI::App app("Runs ONNX models, takes the place of ONNX Runtime, and says why a native library will not load.",
               "loadstone");
  app.set_version_flag("--version", "loadstone " + std::string(version()));
  app.require_subcommand(0, 1);

  CLI::App& run = add_command(app, "run", "Run a model once, and print or save its outputs", arguments);
  add_session_options(run, arguments);
  run.add_flag("--random", arguments.random, "Fill the inputs that are not given with seeded random values");
  add_list(run, "--output", arguments.output_names, "NAME", "Give only the outputs, or inner values, that are named");
  CLI::Option* folder =
      add_text(run, "-o,--output-dir", arguments.output_folder, "DIR", "Save the outputs in this folder");
  run.add_option("--format", arguments.output_format, "The format of saved outputs (default npy)")
      ->check(CLI::IsMember({"npy", "npz", "pb"}))
      ->needs(folder)
      ->option_text("npy|npz|pb");

  CLI::App& inspect = add_command(
      app, "inspect", "Describe a model, or those in a folder, and say whether Loadstone can run it", arguments);
  add_provider_option(inspect, arguments, "With a GPU's, show which nodes would run there, and why not the others");

  CLI::App& bench = add_command(app, "bench", "Time a model, on random inputs where none are given", arguments);
  add_session_options(bench, arguments);
  add_timing_options(bench, arguments);
  CLI::Option* profile = add_text(bench, "--profile", arguments.profile, "FILE", "Write a Chrome trace of some runs");
  add_text(bench, "--sweep", arguments.sweep, "NAME=N,N,...", "Time each of these sizes of a free axis")
      ->excludes(profile);

  CLI::App& compare =
      add_command(app, "compare", "Run a model on Loadstone and on ONNX Runtime, and compare", arguments);
  add_text(compare, "--with", arguments.ort, "PATH",
           "ONNX Runtime's library, or an application or Python environment that has it or had it before a swap");
  add_session_options(compare, arguments);
  add_timing_options(compare, arguments);
  compare.add_option("--tolerance", arguments.tolerance, "The relative difference that still agrees (default 0.001)")
      ->check(CLI::Range(0.0, 1e9))
      ->option_text("T");

  DoctorArguments doctor_arguments;
  const CLI::App& doctor = add_doctor(app, doctor_arguments, arguments.json);
  SwapArguments swap_arguments;
  const CLI::App& swap = add_swap(app, swap_arguments, arguments.json);

  argv = app.ensure_utf8(argv);
  if (argc > 1 && argv[1] == doctor::kProbeCommand) doctor::obey_probe_orders({argv + 2, argv + argc});
  if (argc == 2 && argv[1] == kCudaSurveyCommand) return print_cuda_survey();
  if (argc == 5 && argv[1] == kTrialCommand) return perform_trial(argv[2], argv[3], argv[4]);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    print(text.str());
    return kSuccess;
  } catch (const CLI::ParseError& error) {
    arguments.json = std::find(argv, argv + argc, std::string_view("--json")) != argv + argc;
    throw UsageError(printable(error.what()) + "\nRun with --help to see the options.");
  }
  if (run.parsed()) return run_command(arguments);
  if (inspect.parsed()) return inspect_command(arguments);
  if (bench.parsed()) return bench_command(arguments);
  if (compare.parsed()) return compare_command(arguments);
  if (doctor.parsed()) return doctor_command(doctor_arguments, arguments.json);
  if (swap.parsed()) return swap_command(swap_arguments, arguments.json);
  print_aside(app.help());
  return kWrongCall;
}

int status_of(const Error& error) {
  const bool wrong_call = error.code() == ErrorCode::InvalidArgument || error.code() == ErrorCode::NoSuchFile ||
                          error.code() == ErrorCode::ProviderFail;
  return wrong_call ? kWrongCall : kModelAtFault;
}

}  // namespace
}  // namespace loadstone::cli

int main(int argc, char** argv) {
  using namespace loadstone::cli;
  loadstone::platform::prepare_terminal();
  loadstone::platform::ignore_write_signals();
  Arguments arguments;
  try {
    return parse_and_run(argc, argv, arguments);
  } catch (const UsageError& error) {
    return report_error(error.what(), kWrongCall, arguments.json);
  } catch (const loadstone::Error& error) {
    return report_error(error.what(), status_of(error), arguments.json);
  } catch (const std::bad_alloc&) {
    return report_error("out of memory.", kModelAtFault, arguments.json);
  } catch (const std::exception& error) {
    return report_error(error.what(), kModelAtFault, arguments.json);
  }
}
