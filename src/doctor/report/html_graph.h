#pragma once

#include "doctor/report/load_tree.h"

namespace loadstone::doctor {

// Escapes text for use as an element's content or in a quoted attribute.
std::string html_text(std::string_view text);

// An <svg> element that runs from left to right. The page styles its classes.
std::string html_graph(const Machine& machine, const Process& process, const std::vector<Branch>& trees);

}  // namespace loadstone::doctor
