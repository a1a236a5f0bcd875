#include "loadstone/profile.h"

#include <algorithm>

#include "base/format.h"
#include "base/platform/files.h"
#include "base/platform/process.h"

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

// As ONNX Runtime has them: [{"float":[1,3]}]
std::string json_layouts(const std::vector<Tensor>& tensors) {
  std::string json;
  for (const Tensor& tensor : tensors) {
    const std::string_view type = tensor.type() == ElementType::Float32   ? "float"
                                  : tensor.type() == ElementType::Float64 ? "double"
                                                                          : name_of(tensor.type());
    std::string sizes;
    for (const int64_t size : tensor.shape()) sizes += message("{}{}", sizes.empty() ? "" : ",", size);
    json += message(R"({}{{"{}":[{}]}})", json.empty() ? "" : ",", type, sizes);
  }
  return "[" + json + "]";
}

std::string node_details(const Profile::Event& event) {
  size_t output_bytes = 0;
  for (const Tensor& output : event.outputs) output_bytes += output.byte_size();
  return message(R"("op_name":{},"provider":"CPUExecutionProvider","node_index":"{}","output_size":"{}",)"
                 R"("input_type_shape":{},"output_type_shape":{},"output":{})",
                 json_string(event.op_type), event.node_index, output_bytes, json_layouts(event.inputs),
                 json_layouts(event.outputs), json_string(event.output));
}

// 2026-01-31_23-59-59_999, in UTC.
std::string file_time(std::chrono::system_clock::time_point time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(std::chrono::floor<std::chrono::milliseconds>(time - day));
  return message("{}-{:02}-{:02}_{:02}-{:02}-{:02}_{:03}", int{date.year()}, unsigned{date.month()},
                 unsigned{date.day()}, clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                 clock.subseconds().count());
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

ProfileRecorder::ProfileRecorder(std::filesystem::path prefix) : prefix_(std::move(prefix)) {}

void ProfileRecorder::add_entry(const char* category, const std::string& name,
                                std::chrono::steady_clock::time_point start, std::chrono::nanoseconds duration,
                                const std::string& details) {
  const std::chrono::nanoseconds from = start - origin_;
  entries_ += message(R"({}{{"cat":"{}","pid":{},"tid":{},"dur":{},"ts":{},"ph":"X","name":{},"args":{{{}}}}})",
                      entries_.empty() ? "" : ",\n", category, platform::process_number(), platform::thread_number(),
                      duration.count() / 1000, from.count() / 1000, json_string(name), details);
}

void ProfileRecorder::add_loading(std::chrono::steady_clock::time_point start, std::chrono::nanoseconds reading,
                                  bool from_file) {
  const std::scoped_lock lock(mutex_);
  const std::chrono::nanoseconds duration = origin_ - start;
  start_time_ -= std::chrono::duration_cast<std::chrono::system_clock::duration>(duration);
  origin_ = start;
  add_entry("Session", from_file ? "model_loading_uri" : "model_loading_array", start, reading);
  add_entry("Session", "session_initialization", start + reading, duration - reading);
}

void ProfileRecorder::add(const Profile& profile, std::chrono::steady_clock::time_point start) {
  const std::chrono::nanoseconds duration = std::chrono::steady_clock::now() - start;
  const std::scoped_lock lock(mutex_);
  if (finished_ || event_count_ >= kMostEvents) return;
  event_count_ += profile.events.size() + 1;
  for (const Profile::Event& event : profile.events) {
    if (event.node_index < 0) {
      add_entry("Session", "planning", event.start, event.duration, R"("stage":)" + json_string(event.node));
    } else {
      add_entry("Node", event.node + "_kernel_time", event.start, event.duration, node_details(event));
    }
  }
  add_entry("Session", "model_run", start, duration);
}

std::filesystem::path ProfileRecorder::finish() {
  const std::scoped_lock lock(mutex_);
  if (finished_) return {};
  std::filesystem::path path;
  std::error_code error;
  for (auto time = start_time_; path.empty() || std::filesystem::exists(path, error);
       time += std::chrono::milliseconds(1))
    path = std::filesystem::path(prefix_) += "_" + file_time(time) + ".json";
  platform::write_file(path, "[\n" + entries_ + "\n]\n");
  finished_ = true;
  std::string().swap(entries_);
  return path;
}

}  // namespace loadstone
