// Doctor explains why a native library will not load, without running any of its code.
//
// `message/` reads a pasted error. An Examination then works in four steps. `machine/` describes the examined machine
// and reads its files, which `binary/` parses. `target/` decides which host process to assume and which libraries it
// loads. `loader/` simulates the operating system's loader on those loads, which gives a graph of modules and of the
// links (dependencies) between them. `rules/` turns the failures in that graph into problems, with facts about products
// from `vendors/`. The resulting Diagnosis is then printed by `report/`, fixed by `repair/`, or checked against real
// loads by `probe/`. `swap/` uses the same simulation to decide where Loadstone's library goes in an application.
//
// docs/doctor.md is the manual.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "doctor/options.h"
#include "doctor/rules/survey.h"

namespace loadstone::doctor {

// A file that must be deployed with the application.
struct DeployedFile {
  std::string source;
  // The folder to copy it to. It is empty if the application searches none of its own folders for the file.
  std::string folder;
  uint64_t size = 0;
};

struct Diagnosis {
  Application application;
  std::vector<Simulation> simulations;
  std::vector<Problem> problems;
  std::vector<std::string> notes;            // What doctor had to assume, or could not check.
  std::vector<Installation> installations;   // This is filled only when no target is given.
  std::vector<DeployedFile> deployed_files;  // This is filled only with --clean.
  std::string probe;                         // The result of --probe, if it has run.

  bool loads() const;
};

// What --fix would do, tried out beforehand on a model of the disk.
struct RepairPlan {
  std::vector<Step> steps;
  int errors_left = 0;
};

// Examines one machine. It caches what it reads, so create a new Examination after changing any file.
class Examination {
 public:
  // Throws an Error with InvalidArgument if the options cannot be made sense of.
  explicit Examination(const Options& given);

  const Machine& machine() const { return *machine_; }
  // Returns the folder that holds this application's undo record.
  std::string undo_folder() const;
  // Returns the command-line arguments that repeat this check on the examined machine, from any current folder.
  std::vector<std::string> arguments() const;

  // The result points to binaries that this object owns. Throws if the target holds nothing to check.
  Diagnosis diagnose();
  RepairPlan plan_repair();

 private:
  Diagnosis follow_loads() const;
  std::vector<DeployedFile> list_deployed_files();

  std::unique_ptr<Machine> machine_;
  Query query_;
  std::vector<std::string> notes_;
  bool whole_machine_ = false;
  bool repaired_;
};

}  // namespace loadstone::doctor
