#include "doctor/report/html_graph.h"

#include <map>

#include "base/format.h"
#include "base/strings.h"
#include "base/terminal_text.h"
#include "doctor/machine/paths.h"
#include "doctor/report/wording.h"

namespace loadstone::doctor {
namespace {

// In pixels. The page's monospace font is narrower than kLetterWidth at the size that it sets.
constexpr int kLetterWidth = 8;
constexpr int kBoxHeight = 40;
constexpr int kBoxPadding = 10;
constexpr int kRowHeight = 50;
constexpr int kColumnGap = 44;

std::string_view class_of(const std::optional<Severity>& severity) {
  return !severity ? "sound" : *severity == Severity::Error ? "error" : "warning";
}

class GraphLayout {
 public:
  GraphLayout(const Machine& machine, const Process& process) : machine_(machine), process_(process) {}

  // Each leaf of the tree gets a row of its own, and a library shares the row of its first dependency.
  void place(const Branch& branch, size_t column, int parent) {
    const Link& link = process_.links[branch.link];
    const int index = static_cast<int>(boxes_.size());
    boxes_.push_back({&branch, column, rows_, parent, base_name(link.name), caption_of(branch)});
    if (link.module != kNone && !branch.repeated) box_of_module_[link.module] = index;
    if (widths_.size() <= column) widths_.push_back(0);
    const size_t letters =
        std::max(width_of(printable(boxes_.back().name)), width_of(boxes_.back().caption) * 7 / 8 + 1);
    widths_[column] = std::max(widths_[column], static_cast<int>(letters) * kLetterWidth + 2 * kBoxPadding);
    const int first_row = rows_;
    for (const Branch& inner : branch.branches) {
      if (inner.repeated && !inner.fault) {
        shared_.emplace_back(index, process_.links[inner.link].module);
      } else {
        place(inner, column + 1, index);
      }
    }
    if (rows_ == first_row) ++rows_;
  }

  std::string draw() const {
    const int width = left_of(widths_.size()) - kColumnGap + 2;
    std::string svg =
        message(R"(<svg role="img" aria-label="Dependency graph" width="{0}" height="{1}" viewBox="0 0 {0} {1}">)",
                width, rows_ * kRowHeight);
    for (const auto& [from, module] : shared_) {
      const auto to = box_of_module_.find(module);
      if (to != box_of_module_.end()) svg += edge(boxes_[from], boxes_[to->second], "shared");
    }
    // Broken links are drawn last, so that they are on top.
    for (const std::string_view style : {"sound", "warning", "error"}) {
      for (const Box& box : boxes_) {
        if (box.parent != kNone && class_of(box.branch->worst_below) == style)
          svg += edge(boxes_[box.parent], box, style);
      }
    }
    for (const Box& box : boxes_) {
      const Link& link = process_.links[box.branch->link];
      svg += message("\n<g class=\"{}{}\" transform=\"translate({} {})\"><title>{}</title>",
                     class_of(box.branch->worst_below), box.branch->fault ? " fault" : "", left_of(box.column),
                     top_of(box), html_text(describe_outcome(machine_, process_, link)));
      svg += message(
          R"(<rect width="{0}" height="{1}" rx="6"/><text x="{2}" y="17">{3}</text><text class="why" x="{2}" y="32">{4}</text></g>)",
          widths_[box.column], kBoxHeight, kBoxPadding, html_text(box.name), html_text(box.caption));
    }
    return svg + "</svg>";
  }

 private:
  struct Box {
    const Branch* branch;
    size_t column;
    int row;
    int parent;
    std::string name;
    std::string caption;
  };

  std::string caption_of(const Branch& branch) const {
    constexpr const char* kFailures[] = {"", "not found", "wrong architecture", "damaged", "refused"};
    const Link& link = process_.links[branch.link];
    if (link.outcome != Outcome::Loaded) return kFailures[static_cast<int>(link.outcome)];
    if (link.broken()) return "lacks a symbol";
    if (link.timing == Timing::Program) return "the program";
    return contains(link.name, "/") && !describe_timing(link).empty() ? describe_timing(link) : link.reason;
  }

  int left_of(size_t column) const {
    int left = 1;
    for (size_t i = 0; i < column; ++i) left += widths_[i] + kColumnGap;
    return left;
  }

  static int top_of(const Box& box) { return box.row * kRowHeight + (kRowHeight - kBoxHeight) / 2; }

  std::string edge(const Box& from, const Box& to, std::string_view style) const {
    const int start = left_of(from.column) + widths_[from.column];
    const bool forward = to.column > from.column;
    const int end = left_of(to.column) + (forward ? 0 : widths_[to.column]);
    const int bend = kColumnGap / 2;
    return message("\n<path class=\"{0}\" d=\"M{1} {2}C{3} {2} {4} {5} {6} {5}\"/>", style, start,
                   top_of(from) + kBoxHeight / 2, start + bend, end + (forward ? -bend : bend),
                   top_of(to) + kBoxHeight / 2, end);
  }

  const Machine& machine_;
  const Process& process_;
  std::vector<Box> boxes_;
  std::vector<int> widths_;
  std::map<int, int> box_of_module_;
  std::vector<std::pair<int, int>> shared_;  // From a box to a module that is drawn elsewhere.
  int rows_ = 0;
};

}  // namespace

std::string html_text(std::string_view text) {
  std::string safe = replace_all(printable(text), "&", "&amp;");
  safe = replace_all(replace_all(safe, "<", "&lt;"), ">", "&gt;");
  return replace_all(safe, "\"", "&quot;");
}

std::string html_graph(const Machine& machine, const Process& process, const std::vector<Branch>& trees) {
  GraphLayout layout(machine, process);
  for (const Branch& tree : trees) layout.place(tree, 0, kNone);
  return trees.empty() ? "" : layout.draw();
}

}  // namespace loadstone::doctor
