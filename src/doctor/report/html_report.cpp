#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/report/html_graph.h"
#include "doctor/report/report.h"
#include "doctor/report/wording.h"

namespace loadstone::doctor {
namespace {

constexpr std::string_view kPageStart = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --faint: #59636e; --line: #b8c0c9; --box: #f6f8fa;
        --error: #c21f2c; --error-box: #ffebe9; --warning: #8a5a00; --warning-box: #fff6d6; --sound: #1a7f37 }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1318; --ink: #e6edf3; --faint: #9aa4af; --line: #48515b; --box: #1a2028;
          --error: #ff7b72; --error-box: #3d1a1c; --warning: #e3b341; --warning-box: #352a10; --sound: #56d364 }
}
body { margin: 0 auto; padding: 1.5rem; max-width: 76rem; background: var(--page); color: var(--ink);
       font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0 0 .25rem; font-size: 1.5rem; color: var(--tone) }
h2 { margin: 1.5rem 0 .5rem; font-size: 1.1rem }
h3 { margin: 0; font-size: 1rem; color: var(--tone) }
p { margin: .4rem 0 }
pre, svg text { font: 13px ui-monospace, Consolas, "DejaVu Sans Mono", monospace }
pre { margin: .4rem 0; padding: .5rem .75rem; background: var(--box); border-radius: 6px; white-space: pre-wrap }
section { margin: 1rem 0; padding: .25rem 1rem; border-left: 4px solid var(--tone) }
table { border-collapse: collapse }
th, td { padding: .25rem 1.25rem .25rem 0; border-bottom: 1px solid var(--line); text-align: left }
summary { cursor: pointer }
.error { --tone: var(--error); --fill: var(--error-box) }
.warning { --tone: var(--warning); --fill: var(--warning-box) }
h1.sound { --tone: var(--sound) }
.note { color: var(--faint) }
.graph { overflow-x: auto }
path { fill: none; stroke: var(--tone, var(--line)) }
rect { fill: var(--box); stroke: var(--tone, var(--line)) }
path.error, .error rect { stroke-width: 2 }
path.shared { stroke-dasharray: 3 4; opacity: .6 }
.fault rect { fill: var(--fill) }
svg text { fill: var(--ink) }
svg .why { font-size: 11px; fill: var(--faint) }
.fault .why { fill: var(--tone); font-weight: bold }
</style>
)";

std::string html_lines(const std::vector<std::string>& lines) {
  std::vector<std::string> safe(lines.size());
  std::ranges::transform(lines, safe.begin(), html_text);
  return lines.empty() ? "" : "<pre>" + join(safe, "\n") + "</pre>";
}

std::string html_table(std::string_view title, const std::vector<std::vector<std::string>>& rows) {
  std::string html = message("<h2>{}</h2>\n<table>", title);
  for (const std::vector<std::string>& row : rows) {
    html += "\n<tr>";
    for (const std::string& cell : row)
      html += message("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", html_text(cell));
  }
  return rows.size() > 1 ? html + "</table>\n" : "";
}

std::string problem_html(const Machine& machine, const Problem& problem, bool with_heading) {
  const std::string heading = problem.is_error() ? problem.headline : "Warning: " + problem.headline;
  const std::string second_fix =
      problem.swap_command.empty() ? ""
                                   : message("<p><b>Or:</b> {}</p>{}", kSwapAdvice, html_lines({problem.swap_command}));
  std::string causes;
  for (const LikelyCause& cause : problem.likely_causes) {
    causes += message("<li>{}<br><b>To tell:</b> {}<br><b>Fix:</b> {}</li>", html_text(as_sentence(cause.text)),
                      html_text(as_sentence(cause.check)), html_text(as_sentence(cause.fix)));
  }
  if (!causes.empty()) causes = message("<p><b>{}</b></p><ol>{}</ol>", kLikelyCauses, causes);
  return message("<section class=\"{}\">{}<p>{}</p>{}{}<p><b>{}</b> {}</p>{}{}</section>\n",
                 problem.is_error() ? "error" : "warning", with_heading ? "<h3>" + html_text(heading) + "</h3>" : "",
                 html_text(message_under_headline(problem)), html_lines(copies_in(machine, problem)), causes,
                 fix_label(problem), html_text(as_sentence(problem.fix)), html_lines(problem.commands), second_fix);
}

// Graphs with a problem come first. The others are collapsed, unless there is only one graph.
std::string graphs_html(const Machine& machine, const Diagnosis& diagnosis) {
  std::string broken;
  std::string sound;
  for (int simulation = 0; simulation < std::ssize(diagnosis.simulations); ++simulation) {
    const Process& process = diagnosis.simulations[simulation].process;
    const std::vector<Branch> trees = load_trees(diagnosis, simulation);
    if (trees.empty()) continue;
    const bool faulty = std::ranges::any_of(trees, [](const Branch& tree) { return tree.worst_below.has_value(); });
    (faulty ? broken : sound) +=
        message("<details{}><summary>{}, {}</summary><div class=\"graph\">{}</div></details>\n",
                faulty || diagnosis.simulations.size() == 1 ? " open" : "",
                html_text(base_name(process.links[trees.back().link].name)), architecture_name(process.architecture),
                html_graph(machine, process, trees));
  }
  if (broken.empty() && sound.empty()) return "";
  return "<h2>What loads what</h2>\n<p class=\"note\">A coloured path leads to a fault. Point at a library to see its "
         "file. The system's own libraries are left out.</p>\n" +
         broken + sound;
}

}  // namespace

std::string html_report(const Machine& machine, const Diagnosis& diagnosis) {
  const std::string verdict = verdict_of(machine, diagnosis);
  std::string html = message("{0}<title>{1}</title>\n<h1 class=\"{2}\">{1}</h1>\n", kPageStart, html_text(verdict),
                             diagnosis.loads() ? "sound" : "error");
  std::vector<std::string> remarks = diagnosis.notes;
  remarks.insert(remarks.begin(), {describe_host(machine, diagnosis), diagnosis.probe});
  for (const std::string& remark : remarks)
    html += remark.empty() ? "" : "<p class=\"note\">" + html_text(remark) + "</p>\n";
  for (const Problem& problem : diagnosis.problems)
    html += problem_html(machine, problem, !problem.is_error() || problem.headline != verdict);

  std::vector<std::vector<std::string>> rows{{"File", "Size", "To", "From"}};
  for (const DeployedFile& deployed_file : diagnosis.deployed_files)
    rows.push_back(deployed_file_row(machine, deployed_file));
  html += html_table("Ship with the application", rows);
  rows = {{"Product", "Version", "Place"}};
  for (const Installation& installation : diagnosis.installations)
    rows.push_back(installation_row(machine, installation));
  html += html_table("On this machine", rows);
  return html + graphs_html(machine, diagnosis) + "<p class=\"note\">Written by loadstone doctor.</p>\n</html>\n";
}

}  // namespace loadstone::doctor
