#include "doctor/repair/step_content.h"

#include "base/strings.h"
#include "doctor/machine/file_digest.h"
#include "doctor/repair/signed_copy.h"

namespace loadstone::doctor {

std::string content_digest(const Disk& disk, const Step& step) {
  if (!step.content.empty()) return digest_of(step.content);
  return step.source.empty() ? "" : file_digest(disk.look(step.source).physical);
}

uint64_t content_size(const Disk& disk, const Step& step) {
  return step.content.empty() ? disk.open(step.source).size() : step.content.size();
}

bool is_there_already(const Disk& disk, const Step& step) {
  if (!disk.is_file(step.path) || disk.open(step.path).size() < content_size(disk, step)) return false;
  return is_copy_with_digest(disk.look(step.path).physical, hexadecimal(content_digest(disk, step)));
}

}  // namespace loadstone::doctor
