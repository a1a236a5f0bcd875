// Says why a native library will not load. docs/doctor.md is the manual, and docs/architecture.md has the design.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "doctor/options.h"
#include "doctor/rules/survey.h"

namespace loadstone::doctor {

// A file that must be deployed with the application.
struct Shipment {
  std::string source;
  std::string folder;  // Empty if the application searches none of its own for it.
  uint64_t size = 0;
};

struct Diagnosis {
  Application application;
  std::vector<Trial> trials;
  std::vector<Problem> problems;
  std::vector<std::string> notes;           // What doctor had to assume, or could not check.
  std::vector<Installation> installations;  // Only without a target.
  std::vector<Shipment> shipments;          // Only for a clean machine.
  std::string probe;                        // What really loading showed, once that has been tried.

  bool loads() const;
};

// What --fix would do, tried out beforehand on a model of the disk.
struct RepairPlan {
  std::vector<Step> steps;
  int errors_left = 0;
};

// One look at a machine. It remembers what it has read, so after a change, start another.
class Examination {
 public:
  // Throws an Error with InvalidArgument if the options cannot be made sense of.
  explicit Examination(const Options& options);

  const Machine& machine() const { return *machine_; }
  // Where the record of this application's changes is kept.
  std::string undo_folder() const;
  // The command's arguments for the same check on the examined machine, from any folder.
  std::vector<std::string> arguments() const;

  // Its binaries are valid as long as this object. Throws if there is nothing at the target to check.
  Diagnosis diagnose();
  RepairPlan plan_repair();

 private:
  Diagnosis follow_loads() const;
  std::vector<Shipment> list_shipments();

  std::unique_ptr<Machine> machine_;
  Question question_;
  std::vector<std::string> notes_;
  bool whole_machine_ = false;
};

}  // namespace loadstone::doctor
