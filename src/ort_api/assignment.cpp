#include "ort_api/assignment.h"

#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

template <Slot Which, std::string AssignedNode::* Text>
void add_assigned_text(Table& table) {
  table.add<Which>([](const AssignedNode& node) { return (node.*Text).c_str(); });
}

}  // namespace

Assignment::Assignment(const Placement& placement) {
  for (const NodePlacement& placed : placement.nodes) {
    const size_t dot = placed.op_type.rfind('.');
    const bool has_domain = dot != std::string::npos;
    if (!placed.joins_previous) {
      const bool is_taken = placed.site == NodePlacement::Site::Device;
      pointers_.push_back(
          &subgraphs_.emplace_back(AssignedSubgraph{is_taken ? placed.provider : "CPUExecutionProvider"}));
    }
    subgraphs_.back().nodes.push_back(&nodes_.emplace_back(AssignedNode{
        placed.name, placed.op_type.substr(0, has_domain ? dot : 0), placed.op_type.substr(has_domain ? dot + 1 : 0)}));
  }
}

const Assignment& assignment_of(const SessionHandle& handle) {
  if (handle.assignment) return *handle.assignment;
  fail(ErrorCode::Fail,
       "the session did not record which provider runs each node. Set the configuration entry "
       "session.record_ep_graph_assignment_info to 1.");
}

void add_assignment_functions(Table& table) {
  table.add<Slot::Session_GetEpGraphAssignmentInfo>(
      [](const SessionHandle& handle, const AssignedSubgraph* const*& subgraphs) {
        const std::vector<const AssignedSubgraph*>& all = assignment_of(handle).subgraphs();
        subgraphs = all.data();
        return all.size();
      });
  table.add<Slot::EpAssignedSubgraph_GetNodes>([](const AssignedSubgraph& subgraph, const AssignedNode* const*& nodes) {
    nodes = subgraph.nodes.data();
    return subgraph.nodes.size();
  });
  table.add<Slot::EpAssignedSubgraph_GetEpName>(
      [](const AssignedSubgraph& subgraph) { return subgraph.provider.c_str(); });
  add_assigned_text<Slot::EpAssignedNode_GetName, &AssignedNode::name>(table);
  add_assigned_text<Slot::EpAssignedNode_GetDomain, &AssignedNode::domain>(table);
  add_assigned_text<Slot::EpAssignedNode_GetOperatorType, &AssignedNode::op_type>(table);
}

}  // namespace loadstone::ort_api
