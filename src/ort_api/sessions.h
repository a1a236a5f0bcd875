#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>

#include "loadstone/job_queue.h"
#include "loadstone/profile.h"
#include "loadstone/session.h"
#include "ort_api/options.h"

namespace loadstone::ort_api {

class Assignment;
class PluginInstance;
struct ModelDraft;

// A file, or else bytes.
struct ModelSource {
  std::filesystem::path file;
  std::optional<std::span<const std::byte>> bytes;

  static ModelSource in_memory(const std::byte* bytes, size_t size);
};

// A profile that is written when its session is released, unless it was before. A failure then is only logged.
class SessionProfile : public ProfileRecorder {
 public:
  SessionProfile(std::filesystem::path prefix, Logger logger)
      : ProfileRecorder(std::move(prefix)), logger_(std::move(logger)) {}
  ~SessionProfile();

 private:
  Logger logger_;
};

// OrtSession.
struct SessionHandle {
  Session session;
  std::unique_ptr<SessionProfile> profile;       // May be null.
  std::shared_ptr<const Assignment> assignment;  // Null unless the client asked for it.
  std::shared_ptr<ModelDraft> draft;             // While the model is being edited.
  std::vector<std::shared_ptr<PluginInstance>> plugins;
  JobQueue asynchronous_runs;

  // In nanoseconds since 1970, or 0 without a profile.
  int64_t profile_start() const;
  // Writes it, and returns its path. Empty if there is none to write.
  std::string end_profile() const;
  // Only plug-ins have such options.
  void set_dynamic_options(const Settings& options) const;
};

// Null options mean the defaults.
std::unique_ptr<SessionHandle> create_session(const Environment& environment, const ModelSource& source,
                                              const Options* given);

}  // namespace loadstone::ort_api
