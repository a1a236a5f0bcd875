#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/format.h"
#include "base/function_ref.h"
#include "base/platform/files.h"
#include "cli/inputs.h"
#include "cli/json_values.h"

namespace loadstone::cli {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

// Timing each node slows a run down, so the profile has runs of its own.
constexpr size_t kProfiledRuns = 10;

struct OperatorTime {
  std::string op_type;
  double milliseconds = 0;  // In one run.
  int64_t calls = 0;        // In one run.
};

struct Measurements {
  double load = 0;
  double first_run = 0;
  std::vector<double> runs;  // Sorted.
  std::vector<OperatorTime> operators;
};

double milliseconds_of(FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return Milliseconds(std::chrono::steady_clock::now() - start).count();
}

std::vector<double> time_runs(const Arguments& arguments, FunctionRef<void()> run) {
  constexpr size_t kFewestRuns = 3;
  std::vector<double> times;
  double total = 0;
  while (arguments.runs > 0 ? std::ssize(times) < arguments.runs
                            : total < 1000 * arguments.seconds || times.size() < kFewestRuns) {
    total += times.emplace_back(milliseconds_of(run));
  }
  std::ranges::sort(times);
  return times;
}

std::vector<OperatorTime> time_by_operator(const Profile& profile, int64_t runs) {
  std::vector<OperatorTime> times;
  for (const Profile::Event& event : profile.events) {
    const auto found = std::ranges::find(times, event.op_type, &OperatorTime::op_type);
    OperatorTime& time = found != times.end() ? *found : times.emplace_back(OperatorTime{event.op_type});
    time.milliseconds += Milliseconds(event.own_duration).count() / static_cast<double>(runs);
    ++time.calls;
  }
  for (OperatorTime& time : times) time.calls /= runs;
  std::ranges::sort(times, std::greater(), &OperatorTime::milliseconds);
  return times;
}

// Each percentile is the time of an actual run: the nearest rank.
std::array<std::pair<std::string, double>, 6> latency_figures(const std::vector<double>& sorted) {
  const auto count = static_cast<double>(sorted.size());
  const auto percentile = [&](double share) { return sorted[static_cast<size_t>(std::ceil(share * count)) - 1]; };
  return {{{"min", sorted.front()},
           {"p50", percentile(0.5)},
           {"p90", percentile(0.9)},
           {"p99", percentile(0.99)},
           {"max", sorted.back()},
           {"mean", std::reduce(sorted.begin(), sorted.end()) / count}}};
}

Json json_report(const Session& session, const std::vector<NamedValue>& inputs, const Measurements& measured) {
  Json report = {{"instruction_set", instruction_set()},
                 {"threads", session.thread_count()},
                 {"inputs", Json::array()},
                 {"load_ms", measured.load},
                 {"first_run_ms", measured.first_run},
                 {"runs", measured.runs.size()},
                 {"latency_ms", Json::object()},
                 {"operators", Json::array()}};
  for (const auto& [name, value] : inputs)
    report["inputs"].emplace_back(Json{{"name", name}}).update(json_layout(value));
  for (const auto& [name, time] : latency_figures(measured.runs)) report["latency_ms"][name] = time;
  for (const OperatorTime& time : measured.operators) {
    report["operators"].push_back({{"operator", time.op_type}, {"calls", time.calls}, {"ms", time.milliseconds}});
  }
  return report;
}

std::string text_report(const Session& session, const std::vector<NamedValue>& inputs, const Measurements& measured) {
  std::vector<std::vector<std::string>> facts = {
      {"Threads", message("{} ({})", session.thread_count(), instruction_set())}};
  for (const auto& [name, value] : inputs) facts.push_back({"Input", message("{}: {}", printable(name), value)});
  facts.push_back({"Load", message("{:.1f} ms", measured.load)});
  facts.push_back({"First run", message("{:.3f} ms", measured.first_run)});

  std::vector<std::vector<std::string>> latency(2);
  for (const auto& [name, time] : latency_figures(measured.runs)) {
    latency[0].push_back(name);
    latency[1].push_back(message("{:.3f}", time));
  }

  double total = 0;
  for (const OperatorTime& time : measured.operators) total += time.milliseconds;
  std::vector<std::vector<std::string>> operators = {{"operator", "calls", "ms", "share"}};
  for (const OperatorTime& time : measured.operators) {
    operators.push_back({printable(time.op_type), message("{}", time.calls), message("{:.3f}", time.milliseconds),
                         message("{:.1f}%", total > 0 ? 100 * time.milliseconds / total : 0)});
  }
  return message("{}\n{} in ms, over {} runs\n{}\n{}, in one run\n{}", table(facts, "ll"),
                 styled("Latency", Style::Heading), measured.runs.size(), table(latency, "rrrrrr"),
                 styled("Time by operator", Style::Heading), table(operators, "lrrr"));
}

}  // namespace

int bench_command(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  const Session session = open_session(arguments);
  Measurements measured = {.load = Milliseconds(std::chrono::steady_clock::now() - start).count()};
  const std::vector<NamedValue> inputs = gather_inputs(session, arguments, true);
  const auto run = [&] { session.run(inputs); };
  measured.first_run = milliseconds_of(run);
  measured.runs = time_runs(arguments, run);

  Profile profile;
  const auto profiled_runs = static_cast<int64_t>(std::min(kProfiledRuns, measured.runs.size()));
  for (int64_t i = 0; i < profiled_runs; ++i) session.run(inputs, {}, {.profile = &profile});
  measured.operators = time_by_operator(profile, profiled_runs);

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
