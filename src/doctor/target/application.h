#pragma once

#include "doctor/loader/scenario.h"
#include "doctor/message/load_failure.h"
#include "doctor/target/deps_json.h"
#include "doctor/target/python_environment.h"
#include "doctor/target/scan.h"

namespace loadstone::doctor {

// What the user asked doctor to check, with every path resolved to one on this computer.
struct Query {
  std::string target;  // A file or a folder.
  std::optional<HostKind> host;
  std::string program;
  std::vector<std::string> added_folders;
  LoadFailure failure;
  std::string loaded_copy;  // The failure's crashed module or loaded copy, if that file exists.
};

// What the target turns out to be, and the loads to follow in it.
struct Application {
  std::string folder;  // The application's or the environment's own.
  std::string file;    // The target, if it is one file.
  Scan scan;           // The target's files, if it is a folder.
  Host host;
  std::optional<PythonEnvironment> python;
  std::optional<DepsJson> deps;
  std::vector<Scenario> scenarios;
  std::vector<std::string> notes;  // What had to be assumed.
  LoadFailure failure;             // The one that was reported, if any.
  std::string jvm;                 // Java's own library, if the host or the target has one.
  bool is_jdk = false;
};

Application find_application(const Machine& machine, const Query& query);

bool is_jni_library(const Binary& binary);

// Whether one of its files is our replacement for ONNX Runtime.
bool has_loadstone(const Disk& disk, const Application& application);

// Detects which operating system the binaries at a path are for. If there are several, `preferred` wins.
std::optional<System> system_of_target(const std::string& path, System preferred);

// The functions below are the steps of find_application.

// Fills in everything but the scenarios.
void infer_host(const Machine& machine, const Query& query, Application& application);
// For a Java host: the JNI libraries that its jars would unpack on this machine. Notes a jar that cannot be read.
std::vector<std::string> jni_libraries_in_jars(const Machine& machine, Application& application);
// For a .NET host: reads deps.json, and sets the program, the architecture and the folders that DllImport probes.
void describe_dotnet_host(const Machine& machine, Application& application);
// Returns the application's host as a process of another architecture.
Host dotnet_host_for(const Machine& machine, const Application& application, Architecture architecture);
// The libraries that its assemblies import, and those that deps.json gives this host.
std::vector<Request> dotnet_requests(const Machine& machine, const Application& application, const Host& host);

}  // namespace loadstone::doctor
