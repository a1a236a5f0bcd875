// The sentences that every form of report shares. They hold names as they are, unescaped.
#pragma once

#include "doctor/doctor.h"

namespace loadstone::doctor {

// Introduces a problem's `swap_command`.
inline constexpr std::string_view kSwapAdvice =
    "replace ONNX Runtime with Loadstone, which needs only the GPU's driver. On a GPU it may be slower.";

inline constexpr std::string_view kLikelyCauses = "Likely causes, in order:";

// Introduces a problem's `fix`.
std::string_view fix_label(const Problem& problem);

// The first error's headline, or what loads.
std::string verdict_of(const Machine& machine, const Diagnosis& diagnosis);

// Returns the problem's message, with "It" in place of a name that the headline has just given.
std::string message_under_headline(const Problem& problem);

// Adds a full stop, unless that would become part of a path or a link.
std::string as_sentence(const std::string& text);

// Returns the paths that follow a message which ends in a colon, as the examined machine spells them.
std::vector<std::string> copies_in(const Machine& machine, const Problem& problem);

// Which host doctor chose, and why. Empty if it followed no load.
std::string describe_host(const Machine& machine, const Diagnosis& diagnosis);

// Whether another host would change a finding.
bool host_matters(const Diagnosis& diagnosis);

// Whether the loads succeed only with files that are on this machine and neither the system's nor the application's.
bool relies_on_this_machine(const Machine& machine, const Diagnosis& diagnosis);

// Where the link led and why, or what stopped it.
std::string describe_outcome(const Machine& machine, const Process& process, const Link& link);

// Returns a phrase such as "loaded at run time", or an empty string for an ordinary import.
std::string describe_timing(const Link& link);

// "Copy A to B", "Set A aside", or both.
std::string describe_step(const Machine& machine, const Step& step);

// File, size, destination and source.
std::vector<std::string> deployed_file_row(const Machine& machine, const DeployedFile& deployed_file);

// Product, version and place.
std::vector<std::string> installation_row(const Machine& machine, const Installation& installation);

}  // namespace loadstone::doctor
