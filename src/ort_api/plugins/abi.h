// The structs that a provider's plug-in has compiled in. A test holds them to Microsoft's header.
//
// A plug-in's own ends with the last field of its version, and an optional function may be null.
#pragma once

#include "loadstone/log.h"
#include "ort_api/abi.h"

namespace loadstone {
class Stream;
}

namespace loadstone::ort_api {

struct CapabilityQuery;
struct Domain;
struct GraphView;
struct HardwareDevice;
struct Incompatibility;
struct KernelRegistry;
struct NodeView;
struct ProviderDevice;
struct RunSettings;

// An OrtMemoryDevice is a MemoryInfo, of which only the kind and the device count.

struct TransferImpl {
  uint32_t version;
  void(LOADSTONE_SYSTEM_CALL* release)(TransferImpl*);
  bool(LOADSTONE_SYSTEM_CALL* can_copy)(const TransferImpl*, const MemoryInfo* source, const MemoryInfo* target);
  Status*(LOADSTONE_SYSTEM_CALL* copy)(TransferImpl*, const ValueHandle** sources, ValueHandle** targets,
                                       Stream** streams, size_t count);
};

struct NotificationImpl {
  uint32_t version;
  void(LOADSTONE_SYSTEM_CALL* release)(NotificationImpl*);
  Status*(LOADSTONE_SYSTEM_CALL* activate)(NotificationImpl*);
  Status*(LOADSTONE_SYSTEM_CALL* wait_on_device)(NotificationImpl*, Stream* consumer);
  Status*(LOADSTONE_SYSTEM_CALL* wait_on_host)(NotificationImpl*);
};

struct StreamImpl {
  uint32_t version;
  void(LOADSTONE_SYSTEM_CALL* release)(StreamImpl*);
  void*(LOADSTONE_SYSTEM_CALL* handle)(StreamImpl*);
  Status*(LOADSTONE_SYSTEM_CALL* create_notification)(StreamImpl*, NotificationImpl**);
  Status*(LOADSTONE_SYSTEM_CALL* flush)(StreamImpl*);
  Status*(LOADSTONE_SYSTEM_CALL* end_run)(StreamImpl*);
};

struct FusionOptions {
  uint32_t version;
  bool drops_constants;
};

struct ComputeInfo {
  uint32_t version;
  // An OrtNodeComputeContext is the node's name.
  Status*(LOADSTONE_SYSTEM_CALL* create_state)(ComputeInfo*, const char* context, void** state);
  Status*(LOADSTONE_SYSTEM_CALL* compute)(ComputeInfo*, void* state, KernelContext*);
  void(LOADSTONE_SYSTEM_CALL* release_state)(ComputeInfo*, void* state);
};

struct KernelImpl {
  uint32_t version;
  uint32_t flags;
  Status*(LOADSTONE_SYSTEM_CALL* compute)(KernelImpl*, KernelContext*);
  void(LOADSTONE_SYSTEM_CALL* release)(KernelImpl*);
  Status*(LOADSTONE_SYSTEM_CALL* pack_weight)(KernelImpl*, const ValueHandle*, int input, Allocator*, void* cache,
                                              bool* is_packed);
};

enum class Layout : int32_t { ChannelsFirst, ChannelsLast };
enum class Compatibility : int32_t { NotApplicable, Optimal, PrefersRecompilation, Unsupported };

struct Ep {
  uint32_t version;
  const char*(LOADSTONE_SYSTEM_CALL* name)(const Ep*);
  Status*(LOADSTONE_SYSTEM_CALL* get_capability)(Ep*, const GraphView*, CapabilityQuery*);
  // Each of `compiled` is a node that the model editor made.
  Status*(LOADSTONE_SYSTEM_CALL* compile)(Ep*, const GraphView** graphs, const NodeView** fused, size_t count,
                                          ComputeInfo** infos, void** compiled);
  void(LOADSTONE_SYSTEM_CALL* release_compute_infos)(Ep*, ComputeInfo**, size_t count);
  Status*(LOADSTONE_SYSTEM_CALL* preferred_layout)(Ep*, Layout*);
  Status*(LOADSTONE_SYSTEM_CALL* should_convert_layout)(Ep*, const char* domain, const char* op_type, Layout, int*);
  Status*(LOADSTONE_SYSTEM_CALL* set_dynamic_options)(Ep*, const char* const* keys, const char* const* values, size_t);
  Status*(LOADSTONE_SYSTEM_CALL* start_run)(Ep*, const RunSettings*);
  Status*(LOADSTONE_SYSTEM_CALL* end_run)(Ep*, const RunSettings*, bool synchronizes);
  Status*(LOADSTONE_SYSTEM_CALL* create_allocator)(Ep*, const MemoryInfo*, Allocator**);
  Status*(LOADSTONE_SYSTEM_CALL* create_stream)(Ep*, const MemoryInfo*, StreamImpl**);
  const char*(LOADSTONE_SYSTEM_CALL* compatibility_info)(Ep*, const GraphView*);
  // From version 24.
  Status*(LOADSTONE_SYSTEM_CALL* kernel_registry)(Ep*, const KernelRegistry**);
  Status*(LOADSTONE_SYSTEM_CALL* runs_concurrently)(Ep*, bool*);
  // From version 25.
  Status*(LOADSTONE_SYSTEM_CALL* synchronize)(Ep*);
  void* create_profiler;
  // From version 26.
  bool(LOADSTONE_SYSTEM_CALL* captures_graphs)(const Ep*);
  void *is_graph_captured, *replay_graph, *capture_policy, *available_resource;
  // From version 27.
  Status*(LOADSTONE_SYSTEM_CALL* finish_loading)(Ep*);
  Status*(LOADSTONE_SYSTEM_CALL* default_memory)(const Ep*, const MemoryInfo**);
  void* release_captured_graph;
  // From version 29.
  Status*(LOADSTONE_SYSTEM_CALL* weightless_support)(const Ep*, int32_t*);
  // From version 31.
  Status*(LOADSTONE_SYSTEM_CALL* context_callback_support)(const Ep*, uint32_t*);
};

struct EpFactory {
  uint32_t version;
  const char*(LOADSTONE_SYSTEM_CALL* name)(const EpFactory*);
  const char*(LOADSTONE_SYSTEM_CALL* vendor)(const EpFactory*);
  Status*(LOADSTONE_SYSTEM_CALL* supported_devices)(EpFactory*, const HardwareDevice* const*, size_t count,
                                                    ProviderDevice** supported, size_t room, size_t* supported_count);
  Status*(LOADSTONE_SYSTEM_CALL* create_ep)(EpFactory*, const HardwareDevice* const*,
                                            const KeyValuePairs* const* metadata, size_t count, const Options*,
                                            const Logger*, Ep**);
  void(LOADSTONE_SYSTEM_CALL* release_ep)(EpFactory*, Ep*);
  // From version 23.
  uint32_t(LOADSTONE_SYSTEM_CALL* vendor_id)(const EpFactory*);
  const char*(LOADSTONE_SYSTEM_CALL* release_number)(const EpFactory*);
  Status*(LOADSTONE_SYSTEM_CALL* check_compatibility)(EpFactory*, const HardwareDevice* const*, size_t count,
                                                      const char* info, Compatibility*);
  Status*(LOADSTONE_SYSTEM_CALL* create_allocator)(EpFactory*, const MemoryInfo*, const KeyValuePairs*, Allocator**);
  void(LOADSTONE_SYSTEM_CALL* release_allocator)(EpFactory*, Allocator*);
  Status*(LOADSTONE_SYSTEM_CALL* create_transfer)(EpFactory*, TransferImpl**);
  bool(LOADSTONE_SYSTEM_CALL* has_streams)(const EpFactory*);
  Status*(LOADSTONE_SYSTEM_CALL* create_stream)(EpFactory*, const MemoryInfo*, const KeyValuePairs*, StreamImpl**);
  // From version 24.
  Status*(LOADSTONE_SYSTEM_CALL* explain_incompatibility)(EpFactory*, const HardwareDevice*, Incompatibility*);
  void* create_importer;
  Status*(LOADSTONE_SYSTEM_CALL* count_domains)(EpFactory*, size_t*);
  Status*(LOADSTONE_SYSTEM_CALL* get_domains)(EpFactory*, Domain**, size_t count);
};

// A function that came with this version. Null if the struct is older.
template <class Struct, class Function>
Function since(uint32_t version, const Struct& functions, Function Struct::* field) {
  return functions.version >= version ? functions.*field : nullptr;
}

// Microsoft's header gives these two the compiler's default convention.
using CreateFactoriesFunction = Status* (*)(const char* name, const ApiBase*, const Logger*, EpFactory**, size_t room,
                                            size_t* count);
using ReleaseFactoryFunction = Status* (*)(EpFactory*);

using CreateKernelFunction = Status*(LOADSTONE_SYSTEM_CALL*)(void* state, const KernelInfo*, KernelImpl**);
using SelectionFunction = Status*(LOADSTONE_SYSTEM_CALL*)(const ProviderDevice** devices, size_t count,
                                                          const KeyValuePairs* model, const KeyValuePairs* runtime,
                                                          const ProviderDevice** chosen, size_t room,
                                                          size_t* chosen_count, void* state);

}  // namespace loadstone::ort_api
