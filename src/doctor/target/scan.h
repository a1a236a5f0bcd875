#pragma once

#include <string>
#include <vector>

#include "doctor/machine/disk.h"

namespace loadstone::doctor {

inline constexpr std::string_view kUndoRecordName = ".loadstone-undo.json";
inline constexpr int kMostScannedNames = 300'000;
// A lower limit, for a folder that is searched only for a hint.
inline constexpr int kMostNamesAtAGlance = 20'000;

// The files below a folder that may be binaries or describe an application. Nearer ones come first.
struct Scan {
  std::vector<std::string> libraries;  // The files whose names are those of libraries.
  std::vector<std::string> others;
  std::vector<std::string> models;
  std::vector<std::string> changed_folders;  // The folders that have an undo record.
  std::vector<std::string> unreadable_folders;
  bool complete = true;
  std::string folder;  // The one that was scanned.
};

// Enters each folder once, however many links lead to it.
Scan scan_folder(const Disk& disk, const std::string& folder, int most_names = kMostScannedNames);

}  // namespace loadstone::doctor
