#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/format.h"
#include "base/platform/files.h"
#include "base/platform/memory.h"
#include "base/strings.h"
#include "cli/inputs.h"
#include "cli/json_values.h"
#include "cli/timing.h"

namespace loadstone::cli {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

// Timing each node slows a run down, so the profile has runs of its own.
constexpr size_t kProfiledRuns = 10;

constexpr size_t kSlowestNodes = 10;

// Of one node, or of all those of an operator.
struct TimeSpent {
  std::string op_type;
  std::string node;
  std::string output;
  double milliseconds = 0;  // In one run.
  int64_t calls = 0;        // In one run.
};

struct Measurements {
  double load = 0;
  double first_run = 0;
  std::vector<double> runs;  // Sorted.
  int64_t peak_bytes = 0;
  std::vector<TimeSpent> operators;
  std::vector<TimeSpent> nodes;
};

// The slowest come first.
std::vector<TimeSpent> sum_times(const Profile& profile, int64_t runs, bool by_node) {
  std::map<std::tuple<std::string, std::string, int64_t>, TimeSpent> sums;
  for (const Profile::Event& event : profile.events) {
    const TimeSpent first = {event.op_type, by_node ? event.node : "", event.output};
    TimeSpent& time =
        sums.try_emplace({first.op_type, first.node, by_node ? event.node_index : 0}, first).first->second;
    time.milliseconds += Milliseconds(event.own_duration).count() / static_cast<double>(runs);
    ++time.calls;
  }
  std::vector<TimeSpent> times;
  times.reserve(sums.size());
  for (const auto& [key, time] : sums) times.emplace_back(time).calls /= runs;
  std::ranges::sort(times, std::greater(), &TimeSpent::milliseconds);
  return times;
}

std::array<std::pair<std::string, double>, 6> latency_figures(const std::vector<double>& sorted) {
  return {{{"min", sorted.front()},
           {"p50", percentile(sorted, 0.5)},
           {"p90", percentile(sorted, 0.9)},
           {"p99", percentile(sorted, 0.99)},
           {"max", sorted.back()},
           {"mean", std::reduce(sorted.begin(), sorted.end()) / static_cast<double>(sorted.size())}}};
}

Measurements measure(const Session& session, const std::vector<NamedValue>& inputs, const Arguments& arguments) {
  const auto run = [&] { session.run(inputs); };
  Measurements measured = {.first_run = milliseconds_of(run)};
  measured.runs = time_runs(arguments, run);
  measured.peak_bytes = platform::peak_resident_bytes();
  return measured;
}

Json json_times(const Measurements& measured) {
  Json times = {{"first_run_ms", measured.first_run},
                {"runs", measured.runs.size()},
                {"latency_ms", Json::object()},
                {"peak_memory_bytes", measured.peak_bytes}};
  for (const auto& [name, time] : latency_figures(measured.runs)) times["latency_ms"][name] = time;
  return times;
}

Json json_setting(const Session& session, double load) {
  return {{"instruction_set", instruction_set()}, {"threads", session.thread_count()}, {"load_ms", load}};
}

Json json_report(const Session& session, const std::vector<NamedValue>& inputs, const Measurements& measured) {
  Json report = json_setting(session, measured.load);
  report.update(json_times(measured));
  for (const char* list : {"inputs", "operators", "nodes"}) report[list] = Json::array();
  for (const auto& [name, value] : inputs)
    report["inputs"].emplace_back(Json{{"name", name}}).update(json_layout(value));
  for (const TimeSpent& time : measured.operators)
    report["operators"].push_back({{"operator", time.op_type}, {"calls", time.calls}, {"ms", time.milliseconds}});
  for (const TimeSpent& time : measured.nodes) {
    report["nodes"].push_back({{"name", time.node},
                               {"operator", time.op_type},
                               {"output", time.output},
                               {"calls", time.calls},
                               {"ms", time.milliseconds}});
  }
  return report;
}

std::string text_report(const Session& session, const std::vector<NamedValue>& inputs, const Measurements& measured) {
  std::vector<std::vector<std::string>> facts = {
      {"Threads", message("{} ({})", session.thread_count(), instruction_set())}};
  for (const auto& [name, value] : inputs) facts.push_back({"Input", message("{}: {}", printable(name), value)});
  facts.push_back({"Load", message("{:.1f} ms", measured.load)});
  facts.push_back({"First run", message("{:.3f} ms", measured.first_run)});
  facts.push_back({"Peak memory", describe_bytes(measured.peak_bytes)});

  std::vector<std::vector<std::string>> latency(2);
  for (const auto& [name, time] : latency_figures(measured.runs)) {
    latency[0].push_back(name);
    latency[1].push_back(message("{:.3f}", time));
  }

  double total = 0;
  for (const TimeSpent& time : measured.operators) total += time.milliseconds;
  const auto with_time = [&](std::vector<std::string> row, const TimeSpent& time) {
    row.insert(row.end(), {message("{}", time.calls), message("{:.3f}", time.milliseconds),
                           message("{:.1f}%", total > 0 ? 100 * time.milliseconds / total : 0)});
    return row;
  };
  std::vector<std::vector<std::string>> operators = {{"operator", "calls", "ms", "share"}};
  for (const TimeSpent& time : measured.operators) operators.push_back(with_time({printable(time.op_type)}, time));
  std::vector<std::vector<std::string>> nodes = {{"node", "operator", "output", "calls", "ms", "share"}};
  for (const TimeSpent& time : measured.nodes)
    nodes.push_back(with_time({printable(time.node), printable(time.op_type), time.output}, time));
  return message("{}\n{} in ms, over {} runs\n{}\n{}, in one run\n{}\n{}\n{}", table(facts, "ll"),
                 styled("Latency", Style::Heading), measured.runs.size(), table(latency, "rrrrrr"),
                 styled("Time by operator", Style::Heading), table(operators, "lrrr"),
                 styled("Slowest nodes", Style::Heading), table(nodes, "lllrrr"));
}

int sweep(const Session& session, const Arguments& arguments, double load) {
  const size_t cut = arguments.sweep.rfind('=');
  const std::string axis = arguments.sweep.substr(0, cut);
  const std::vector<std::string> sizes = split(cut != std::string::npos ? arguments.sweep.substr(cut + 1) : "", ",");
  // Longer ones are no size of an axis, and may not fit an integer.
  constexpr size_t kMostDigits = 18;
  const auto is_size = [](const std::string& text) {
    return !text.empty() && text.size() <= kMostDigits && std::ranges::all_of(text, is_digit);
  };
  if (sizes.empty() || !std::ranges::all_of(sizes, is_size))
    throw UsageError(message("--sweep is {}, but must be like batch=1,2,4.", in_quotes(arguments.sweep)));

  Json report = json_setting(session, load);
  report["axis"] = axis;
  std::vector<std::vector<std::string>> rows = {{printable(axis), "first run", "p50", "p90", "peak memory"}};
  for (const std::string& size : sizes) {
    Arguments sized = arguments;
    sized.dimensions.push_back(message("{}={}", axis, size));
    const Measurements measured = measure(session, gather_inputs(session, sized, true), arguments);
    report["sweep"].emplace_back(Json{{"size", std::stoll(size)}}).update(json_times(measured));
    rows.push_back({size, message("{:.3f}", measured.first_run), message("{:.3f}", percentile(measured.runs, 0.5)),
                    message("{:.3f}", percentile(measured.runs, 0.9)), describe_bytes(measured.peak_bytes)});
  }
  arguments.json
      ? print_json(report)
      : print(message("{}, in ms\n{}", styled(printable(arguments.model), Style::Heading), table(rows, "rrrrr")));
  return kSuccess;
}

}  // namespace

int bench_command(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  const Session session = open_session(arguments);
  const double load = Milliseconds(std::chrono::steady_clock::now() - start).count();
  if (!arguments.sweep.empty()) return sweep(session, arguments, load);
  const std::vector<NamedValue> inputs = gather_inputs(session, arguments, true);
  Measurements measured = measure(session, inputs, arguments);
  measured.load = load;

  Profile profile;
  const auto profiled_runs = static_cast<int64_t>(std::min(kProfiledRuns, measured.runs.size()));
  for (int64_t i = 0; i < profiled_runs; ++i) session.run(inputs, {}, {.profile = &profile});
  measured.operators = sum_times(profile, profiled_runs, false);
  measured.nodes = sum_times(profile, profiled_runs, true);
  measured.nodes.resize(std::min(measured.nodes.size(), kSlowestNodes));

  if (!arguments.profile.empty()) {
    try {
      profile.write_chrome_trace(platform::path_from_text(arguments.profile));
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
  }
  if (arguments.json) {
    print_json(json_report(session, inputs, measured));
  } else {
    print(styled(printable(arguments.model), Style::Heading) + "\n" + text_report(session, inputs, measured));
  }
  return kSuccess;
}

}  // namespace loadstone::cli
