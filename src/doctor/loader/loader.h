#pragma once

#include <memory>

#include "doctor/loader/host.h"
#include "doctor/loader/process.h"
#include "doctor/machine/machine.h"

namespace loadstone::doctor {

// Does to a Process what a system's loader does to a real one. Unlike it, it goes on after a failure, to find them all.
class Loader {
 public:
  static std::unique_ptr<Loader> create(const Machine& machine, const Host& host);
  virtual ~Loader() = default;

  // The host's program as it is when it has started.
  virtual Process start() const;

  // Returns the link for the request. Takes any method but DllImport.
  virtual int load(Process& process, const Request& request) const = 0;

  const Machine& machine;
  const Host& host;

 protected:
  enum class Candidate { Absent, PassedOver, Settled };

  Loader(const Machine& examined, const Host& loading) : machine(examined), host(loading) {}

  // Tries one file for a link. It is settled if the file is loaded, or is so broken that the search ends.
  // `system` says that the file comes with the operating system.
  Candidate try_file(Process& process, int link, const std::string& path, const Place& place, bool system) const;

  // Gives a link that no file settled its outcome.
  static void give_up(Link& link);

  // Settles a link with a part of the system that we cannot see.
  static void assume(Process& process, int link, const std::string& name, const std::string& reason);

  static bool is_path(const Request& request) { return request.name.find('/') != std::string::npos; }
};

std::unique_ptr<Loader> create_windows_loader(const Machine& machine, const Host& host);
std::unique_ptr<Loader> create_linux_loader(const Machine& machine, const Host& host);
std::unique_ptr<Loader> create_macos_loader(const Machine& machine, const Host& host);

}  // namespace loadstone::doctor
