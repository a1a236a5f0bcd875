// Formats a diagnosis for people and for programs. Every format escapes the text that comes from files and their names.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "doctor/doctor.h"

namespace loadstone::doctor {

// The verdict, then only what is broken, then the fix. `colour` allows a terminal's codes.
std::string text_report(const Machine& machine, const Diagnosis& diagnosis, bool colour);

// What resolved where, and why.
std::string tree_report(const Machine& machine, const Diagnosis& diagnosis, bool colour);

// Returns version 1 of the JSON format. `with_loads` adds the dependency trees.
nlohmann::ordered_json json_report(const Machine& machine, const Diagnosis& diagnosis, bool with_loads);

// One page that needs no other file and has no script.
std::string html_report(const Machine& machine, const Diagnosis& diagnosis);

}  // namespace loadstone::doctor
