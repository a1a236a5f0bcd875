#include "doctor/loader/process.h"

#include "base/strings.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {

int Process::add_link(Link link) {
  const int index = static_cast<int>(links.size());
  if (link.importer != kNone) {
    Module& importer = modules[link.importer];
    importer.links.push_back(index);
    link.optional |= links[importer.via].optional;
  }
  links.push_back(std::move(link));
  return index;
}

int Process::add_link(const Request& request) {
  return add_link({request.name, request.timing, request.caller, request.optional, request});
}

int Process::add_module(int link, Module module, std::string reason) {
  module.via = link;
  modules.push_back(std::move(module));
  resolve(link, static_cast<int>(modules.size()) - 1, std::move(reason));
  return links[link].module;
}

void Process::resolve(int link, int module, std::string reason) {
  links[link].outcome = Outcome::Loaded;
  links[link].module = module;
  links[link].reason = std::move(reason);
}

void Process::refuse(int link, Refusal refusal) {
  links[link].outcome = Outcome::Refused;
  links[link].refusal = refusal;
  links[link].file = modules.back().path;
  links[link].module = kNone;
  modules.pop_back();
}

int Process::find(std::string_view name) const {
  for (size_t i = 0; i < modules.size(); ++i) {
    if (!modules[i].unloaded && has(modules[i].names, name)) return static_cast<int>(i);
  }
  return kNone;
}

std::vector<int> Process::closure(int module) const {
  std::vector<int> found;
  std::vector<bool> seen(modules.size());
  const auto reach = [&](int next) {
    if (next == kNone || seen[next]) return;
    seen[next] = true;
    found.push_back(next);
  };
  reach(module);
  for (size_t next = 0; next < found.size(); ++next) {
    for (const int link : modules[found[next]].links) {
      if (!links[link].starts_a_load()) reach(links[link].module);
    }
  }
  return found;
}

bool Process::fails(int link) const {
  if (links[link].outcome != Outcome::Loaded) return true;
  for (const int module : closure(links[link].module)) {
    if (modules[module].unresolved_stops_load) return true;
    for (const int inner : modules[module].links) {
      const bool weak = links[inner].optional && !links[modules[module].via].optional;
      if (!links[inner].starts_a_load() && links[inner].broken() && !weak) return true;
    }
  }
  return false;
}

int Process::start_of(int link) const {
  while (!links[link].starts_a_load()) link = modules[links[link].importer].via;
  return link;
}

std::vector<std::string> Process::chain_to(int link) const {
  std::vector<std::string> names;
  for (; links[link].importer != kNone; link = modules[links[link].importer].via) {
    names.push_back(base_name(modules[links[link].importer].path));
  }
  if (!links[link].request.asker.empty()) names.push_back(links[link].request.asker);
  std::ranges::reverse(names);
  return names;
}

}  // namespace loadstone::doctor
