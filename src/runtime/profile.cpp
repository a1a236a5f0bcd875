#include "loadstone/profile.h"

#include <algorithm>

#include "base/format.h"
#include "base/platform/files.h"

namespace loadstone {
namespace {

// The library does without a JSON dependency, whose number formatting reads the locale.
std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') json += '\\';
    json += letter;
  }
  return json + '"';
}

}  // namespace

void Profile::write_chrome_trace(const std::filesystem::path& path) const {
  using Microseconds = std::chrono::duration<double, std::micro>;
  const auto first = std::ranges::min_element(events, {}, &Event::start);
  std::string json = "{\"traceEvents\":[";
  for (const Event& event : events) {
    json +=
        message(R"({}{{"name":{},"ph":"X","pid":1,"tid":1,"ts":{:.3f},"dur":{:.3f},"args":{{"node":{},"output":{}}}}})",
                &event == events.data() ? "\n" : ",\n", json_string(event.op_type),
                Microseconds(event.start - first->start).count(), Microseconds(event.duration).count(),
                json_string(event.node), json_string(event.output));
  }
  platform::write_file(path, json + "\n]}\n");
}

}  // namespace loadstone
