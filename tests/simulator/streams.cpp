// Streams and events.
#include <utility>

#include "simulator/simulator.h"

struct CUstream_st {
  std::shared_ptr<simulator::Queue> queue;
};

struct CUevent_st {
  CUcontext context;
  simulator::Point point;
};

namespace simulator {
namespace {

Handles<CUstream_st>& streams() { return lasting<Handles<CUstream_st>>(); }
Handles<CUevent_st>& events() { return lasting<Handles<CUevent_st>>(); }

Point end_of(const std::shared_ptr<Queue>& queue) { return {queue, queue->done + queue->pending.size()}; }

}  // namespace

bool Point::is_done() const { return !queue || queue->done >= count; }

void Point::finish() const {
  while (!is_done()) {
    for (const Point& earlier : queue->pending.front().after) earlier.finish();
    if (queue->pending.front().run && queue->context->sticky_error == CUDA_SUCCESS) queue->pending.front().run();
    queue->pending.pop_front();
    ++queue->done;
  }
}

std::shared_ptr<Queue> queue_of(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_LEGACY ? current_context().queues[0] : streams().at(stream).queue;
}

// Nothing is ever captured, so work on a stream that is capturing is refused.
Point enqueue(const std::shared_ptr<Queue>& queue, std::function<void()> work, std::vector<Point> after) {
  require(!queue->is_capturing, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  const std::vector<std::shared_ptr<Queue>>& all = queue->context->queues;
  if (queue->is_blocking) after.push_back(end_of(all[0]));
  for (size_t i = 1; i < all.size() && queue == all[0]; ++i) {
    if (all[i]->is_blocking) after.push_back(end_of(all[i]));
  }
  queue->pending.push_back({std::move(work), std::move(after)});
  return end_of(queue);
}

void finish_all(CUctx_st& context) {
  for (const std::shared_ptr<Queue>& queue : context.queues) end_of(queue).finish();
}

}  // namespace simulator

using namespace simulator;

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return enter(__func__, Needs::Context, [&] {
    require(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING);
    CUctx_st& context = current_context();
    context.queues.push_back(std::make_shared<Queue>(Queue{&context, flags == CU_STREAM_DEFAULT}));
    *stream = streams().add({context.queues.back()});
  });
}

// Its work goes on.
CUresult cuStreamDestroy_v2(CUstream stream) {
  return enter(__func__, Needs::Context, [&] { streams().remove(stream); });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return enter(__func__, Needs::Start, [&] { *context = queue_of(stream)->context; });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return enter(__func__, Needs::Context, [&] { enqueue(queue_of(stream), nullptr).finish(); });
}

CUresult cuStreamQuery(CUstream stream) {
  return enter(__func__, Needs::Context, [&] { require(end_of(queue_of(stream)).is_done(), CUDA_ERROR_NOT_READY); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return enter(__func__, Needs::Context, [&] {
    require(flags == 0);
    enqueue(queue_of(stream), nullptr, {events().at(event).point});
  });
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return enter(__func__, Needs::Context, [&] { streams().at(stream).queue->is_capturing = true; });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const CUresult result = enter(__func__, Needs::Context, [&] {
    require(std::exchange(streams().at(stream).queue->is_capturing, false), CUDA_ERROR_ILLEGAL_STATE);
  });
  return result == CUDA_SUCCESS ? cuGraphCreate(graph, 0) : result;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return enter(__func__, Needs::Context, [&] {
    *status = queue_of(stream)->is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return enter(__func__, Needs::Context, [&] {
    require(flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING));
    *event = events().add({&current_context()});
  });
}

CUresult cuEventDestroy_v2(CUevent event) {
  return enter(__func__, Needs::Context, [&] { events().remove(event); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return enter(__func__, Needs::Context, [&] {
    require(events().at(event).context == queue_of(stream)->context, CUDA_ERROR_INVALID_HANDLE);
    event->point = enqueue(queue_of(stream), nullptr);
  });
}

CUresult cuEventQuery(CUevent event) {
  return enter(__func__, Needs::Context, [&] { require(events().at(event).point.is_done(), CUDA_ERROR_NOT_READY); });
}

CUresult cuEventSynchronize(CUevent event) {
  return enter(__func__, Needs::Context, [&] { events().at(event).point.finish(); });
}
