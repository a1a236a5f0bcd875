#pragma once

#include <memory>

#include "doctor/loader/host.h"
#include "doctor/loader/process.h"
#include "doctor/machine/machine.h"

namespace loadstone::doctor {

// Simulates an operating system's loader on a Process. Unlike a real loader, it continues after a failure, so that it
// finds them all.
class Loader {
 public:
  static std::unique_ptr<Loader> create(const Machine& machine, const Host& host);
  virtual ~Loader() = default;

  // Returns the process as it is once the host's program has started.
  virtual Process start() const;

  // Returns the link for the request. Takes any method but DllImport.
  virtual int load(Process& process, const Request& request) const = 0;

  const Machine& machine;
  const Host& host;

 protected:
  enum class Candidate { Absent, PassedOver, Settled };

  Loader(const Machine& examined, const Host& loading) : machine(examined), host(loading) {}

  // Tries one file for a link. Returns Settled if that ends the search, because the file loads or fails in a way that
  // stops the loader. `system` says that the file comes with the operating system.
  Candidate try_file(Process& process, int link, const std::string& path, const SearchLocation& place,
                     bool system) const;

  // Sets the outcome of a link whose search found no usable file.
  static void give_up(Link& link);

  // Resolves a link to a system library that doctor cannot read, and assumes to be present.
  static void assume(Process& process, int link, const std::string& name, const std::string& reason);

  static bool is_path(const Request& request) { return request.name.find('/') != std::string::npos; }
};

std::unique_ptr<Loader> create_windows_loader(const Machine& machine, const Host& host);
std::unique_ptr<Loader> create_linux_loader(const Machine& machine, const Host& host);
std::unique_ptr<Loader> create_macos_loader(const Machine& machine, const Host& host);

}  // namespace loadstone::doctor
