// The toy's allocator, copies and streams. A stream does nothing until somebody waits for it.
#pragma once

#include <functional>
#include <utility>

#include "memory.h"

namespace toy {

inline std::recursive_mutex device_mutex;
inline size_t pending_work = 0;
inline std::vector<void*> freed_blocks;  // Pending work may still use them.

inline void release_freed_blocks() {
  if (pending_work > 0) return;
  for (void* block : std::exchange(freed_blocks, {})) release(block);
}

struct Allocator : OrtAllocator {
  explicit Allocator(const OrtMemoryInfo* served) : OrtAllocator{ORT_API_VERSION}, memory(served) {
    Alloc = [](OrtAllocator*, size_t bytes) { return is("fails:Alloc") ? nullptr : allocate(bytes); };
    Reserve = Alloc;
    Free = [](OrtAllocator*, void* block) {
      const std::lock_guard lock(device_mutex);
      freed_blocks.push_back(block);
      release_freed_blocks();
    };
    Info = [](const OrtAllocator* self) { return static_cast<const Allocator*>(self)->memory; };
  }

  const OrtMemoryInfo* memory;
};

struct Stream : OrtSyncStreamImpl {
  struct Notification : OrtSyncNotificationImpl {
    explicit Notification(Stream& of) : OrtSyncNotificationImpl{ORT_API_VERSION}, stream(of) {
      set(Release, [](auto* self) { delete static_cast<Notification*>(self); });
      set(Activate, [](auto*) -> OrtStatus* { return nullptr; });
      set(WaitOnHost, [](auto* self) { return static_cast<Notification*>(self)->stream.drain(); });
      set(WaitOnDevice, [](auto* self, auto*) { return static_cast<Notification*>(self)->stream.drain(); });
    }

    Stream& stream;
  };

  Stream() : OrtSyncStreamImpl{ORT_API_VERSION} {
    set(Release, [](auto* self) {
      trace("ReleaseStream");
      static_cast<Stream*>(self)->drain();
      delete static_cast<Stream*>(self);
    });
    set(GetHandle, [](auto* self) -> void* { return static_cast<Stream*>(self); });
    set(CreateNotification, [](auto* self, auto** made) -> OrtStatus* {
      *made = new Notification(*static_cast<Stream*>(self));
      return nullptr;
    });
    set(Flush, [](auto* self) { return answer("Flush", [&] { static_cast<Stream*>(self)->drain(); }); });
    set(OnSessionRunEnd, [](auto*) { return answer("OnSessionRunEnd", [] {}); });
  }

  OrtStatus* drain() {
    const std::lock_guard lock(device_mutex);
    for (const auto& work : queue) work();
    pending_work -= std::exchange(queue, {}).size();
    release_freed_blocks();
    return nullptr;
  }

  std::vector<std::function<void()>> queue;
};

// With no stream, the work is done at once.
inline void enqueue(void* stream, std::function<void()> work) {
  if (stream == nullptr) return work();
  const std::lock_guard lock(device_mutex);
  static_cast<Stream*>(stream)->queue.push_back(std::move(work));
  ++pending_work;
}

inline void copy(Ort::ConstValue source, Ort::UnownedValue target, void* stream) {
  const void* from = source.GetTensorRawData();
  void* to = target.GetTensorMutableRawData();
  const size_t bytes = source.GetTensorSizeInBytes();
  trace(" ", is_on_device(source) ? "device" : "host", "to", is_on_device(target) ? "device" : "host", bytes);
  enqueue(stream, [=] { move_bytes(to, from, bytes); });
}

struct Transfer : OrtDataTransferImpl {
  explicit Transfer(const OrtMemoryInfo* served) : OrtDataTransferImpl{ORT_API_VERSION}, memory(served) {
    set(Release, [](auto* self) {
      trace("ReleaseDataTransfer");
      delete static_cast<Transfer*>(self);
    });
    set(CanCopy, [](auto* self, auto* source, auto* target) {
      const OrtEpApi& api = Ort::GetEpApi();
      const OrtMemoryDevice* own = api.MemoryInfo_GetMemoryDevice(static_cast<const Transfer*>(self)->memory);
      return api.MemoryDevice_AreEqual(source, own) || api.MemoryDevice_AreEqual(target, own);
    });
    set(CopyTensors, [](auto*, auto** sources, auto** targets, auto** streams, size_t count) {
      return answer("CopyTensors", [&] {
        for (size_t i = 0; i < count; ++i) {
          OrtSyncStream* stream = streams != nullptr ? streams[i] : nullptr;
          copy(Ort::ConstValue(sources[i]), Ort::UnownedValue(targets[i]),
               stream != nullptr ? Ort::GetApi().SyncStream_GetHandle(stream) : nullptr);
        }
      });
    });
  }

  const OrtMemoryInfo* memory;
};

}  // namespace toy
