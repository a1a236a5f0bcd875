// Changes to an application's files that can be undone, also after the process was killed in the middle of one.
// An original keeps its content and stays in its folder, under another name. Each file is replaced in one step.
#pragma once

#include <functional>

#include "doctor/machine/machine.h"
#include "doctor/rules/problem.h"

namespace loadstone::doctor {

// Applies all the steps or none, and adds them to the undo record in `folder`. Throws if a step fails, or if `check`
// throws an Error once all are done. A step may add a file to a folder that an earlier one sets aside.
void apply_steps(const Machine& machine, const std::string& folder, const std::vector<Step>& steps,
                 const std::function<void()>& check = {});

// What a step would add to this file's name to set it aside.
std::string free_aside_suffix(const std::string& path);

struct Undone {
  std::vector<std::string> restored;
  std::vector<std::string> removed;
  // Files that something else has changed since. They are left alone, and stay in the record.
  std::vector<std::string> changed_since;
};

// Undoes everything in the records of the folder and of those below it. Throws if there is none.
Undone undo_changes(const Machine& machine, const std::string& folder);

}  // namespace loadstone::doctor
