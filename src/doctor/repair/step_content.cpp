#include "doctor/repair/step_content.h"

#include "doctor/machine/file_digest.h"

namespace loadstone::doctor {

std::string content_digest(const Disk& disk, const Step& step) {
  if (!step.content.empty()) return digest_of(step.content);
  return step.source.empty() ? "" : file_digest(disk.look(step.source).physical);
}

uint64_t content_size(const Disk& disk, const Step& step) {
  return step.content.empty() ? disk.open(step.source).size() : step.content.size();
}

bool is_there_already(const Disk& disk, const Step& step) {
  if (!disk.is_file(step.path) || disk.open(step.path).size() != content_size(disk, step)) return false;
  const std::string digest = content_digest(disk, step);
  return !digest.empty() && digest == file_digest(disk.look(step.path).physical);
}

}  // namespace loadstone::doctor
