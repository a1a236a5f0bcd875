// The `loadstone` command. main.cpp parses the command line and calls one function for each subcommand, which has a
// file of its own. `run`, `inspect`, `bench` and `compare` are declared here, and use the engine only through
// include/loadstone. `doctor` and `swap` have their own headers, and are front ends to src/doctor.
//
// Each function returns the exit status. All output goes through console.h.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace loadstone::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kModelAtFault = 1;
inline constexpr int kWrongCall = 2;

// A mistake in the command line or in a file that it names, rather than in the model.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The parsed arguments of `run`, `inspect`, `bench` and `compare`. All text is UTF-8.
struct Arguments {
  std::string model;
  bool json = false;

  // run, bench and compare
  std::vector<std::string> inputs;
  std::vector<std::string> dimensions;
  int threads = 0;
  size_t memory_limit = 0;
  std::string provider = "cpu";
  std::vector<std::string> disabled_passes;
  std::string provider_library;
  std::vector<std::string> provider_options;
  bool bfloat16 = false;

  // run
  bool random = false;
  std::vector<std::string> output_names;
  std::string output_folder;
  std::string output_format = "npy";

  // bench and compare
  double seconds = 2;
  int64_t runs = 0;

  // bench
  std::string profile;
  std::string sweep;

  // compare
  std::string ort;
  double tolerance = 1e-3;
};

int run_command(const Arguments& arguments);
int inspect_command(const Arguments& arguments);
int bench_command(const Arguments& arguments);
int compare_command(const Arguments& arguments);

}  // namespace loadstone::cli
