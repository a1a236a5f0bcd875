// A diagnosis for people and for programs. In each, whatever comes from a file or its name stays text.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "doctor/doctor.h"

namespace loadstone::doctor {

// The verdict, then only what is broken, then the fix. `colour` allows a terminal's codes.
std::string text_report(const Machine& machine, const Diagnosis& diagnosis, bool colour);

// What resolved where, and why.
std::string tree_report(const Machine& machine, const Diagnosis& diagnosis, bool colour);

// Format 1. `with_loads` adds the tree's content.
nlohmann::ordered_json json_report(const Machine& machine, const Diagnosis& diagnosis, bool with_loads);

// One page that needs no other file and has no script.
std::string html_report(const Machine& machine, const Diagnosis& diagnosis);

}  // namespace loadstone::doctor
