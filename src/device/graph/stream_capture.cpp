#include "device/graph/stream_capture.h"

#include <algorithm>
#include <unordered_set>

#include "device/model/call.h"
#include "device/model/capture.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/model/work.h"

namespace wg::device {
namespace {

void check_nodes(Call& call, const Graph& graph, std::span<const Handle> nodes) {
  require(nodes.empty() || nodes.data() != nullptr, "the dependencies are null");
  for (const Handle node : nodes)
    require(&call.handles.get<Node>(node).graph == &graph, "a dependency is a node of another graph");
}

/// Whether the first stream comes after all that the others have captured.
bool is_joined(Call& call, const Capture& capture) {
  std::vector<const Node*> reached;
  std::unordered_set<const Node*> seen;
  for (const Handle handle : capture.streams.front()->frontier) reached.push_back(call.handles.find<Node>(handle));
  while (!reached.empty()) {
    const Node* node = reached.back();
    reached.pop_back();
    if (node == nullptr || !seen.insert(node).second) continue;
    for (const Node::Edge& edge : node->dependencies) reached.push_back(edge.node);
  }
  return std::ranges::all_of(capture.streams, [&](const auto& stream) {
    return std::ranges::all_of(stream->frontier,
                               [&](Handle handle) { return seen.contains(call.handles.find<Node>(handle)); });
  });
}

class GraphCapture final : public Capture {
 public:
  GraphCapture(Graph& graph, bool owns_graph) : graph(share(graph)), owns_graph_(owns_graph) { ++graph.open_captures; }

  void add(Call& call, Stream& stream, Work work) override {
    if (const auto* free = std::get_if<FreeWork>(&work)) prepare_free_node(*graph, free->at);
    require_valid(*this);
    stream.frontier = {graph->add(call, std::move(work), stream.frontier).handle()};
  }

  void abandon(Call& call) override {
    const std::shared_ptr<Capture> kept = streams.front()->capture;
    const std::shared_ptr<Graph> made = dissolve();
    if (owns_graph_) made->destroy(call);
  }

  /// Lets its streams go. The caller keeps it alive meanwhile.
  std::shared_ptr<Graph> dissolve() {
    ended = true;
    for (const auto& stream : std::exchange(streams, {})) {
      stream->frontier.clear();
      stream->capture.reset();
    }
    std::erase_if(open_captures(), [&](const auto& each) { return each.get() == this; });
    --graph->open_captures;
    return std::move(graph);
  }

  std::shared_ptr<Graph> graph;

 private:
  const bool owns_graph_;
};

GraphCapture& capture_of(const Stream& stream) {
  return static_cast<GraphCapture&>(*stream.capture);  // NOLINT(*-static-cast-downcast): there is no other kind
}

}  // namespace

Graph& captured_graph(const Stream& stream) { return *capture_of(stream).graph; }

void begin_capture(Call& call, Stream& stream, int mode, Graph* graph, std::span<const Handle> dependencies) {
  require(mode >= 0 && mode <= static_cast<int>(CaptureMode::kRelaxed), "there is no such capture mode");
  require(stream.kind() != Stream::Kind::kLegacy, "the default stream cannot be captured", Status::kCaptureUnsupported);
  require(!stream.capture, "the stream is being captured already", Status::kIllegalState);
  if (graph != nullptr) check_nodes(call, *graph, dependencies);
  stream.capture =
      std::make_shared<GraphCapture>(graph != nullptr ? *graph : call.handles.make<Graph>(), graph == nullptr);
  stream.capture->id = ++captures_begun;
  stream.capture->mode = static_cast<CaptureMode>(mode);
  stream.capture->thread = call.thread.number;
  stream.capture->streams = {share(stream)};
  add_to_frontier(stream, dependencies);
  open_captures().push_back(stream.capture);
}

Graph& end_capture(Call& call, Stream& stream) {
  require(stream.capture != nullptr, "the stream is not being captured", Status::kIllegalState);
  const std::shared_ptr<Capture> capture = stream.capture;
  if (capture->streams.front().get() != &stream) {
    break_capture(*capture, Status::kCaptureUnmatched, "the capture was begun on another stream");
  }
  try {
    require(capture->mode == CaptureMode::kRelaxed || capture->thread == call.thread.number,
            "the capture was begun by another thread", Status::kCaptureWrongThread);
    require_valid(*capture);
    if (capture->streams.size() > 1 && !is_joined(call, *capture)) {
      throw Error(Status::kCaptureUnjoined, "another stream has captured work that this one does not wait for",
                  "record an event on each other stream, and make this one wait for it before the capture ends");
    }
  } catch (const Error&) {
    capture->abandon(call);
    throw;
  }
  return *capture_of(stream).dissolve();
}

int capture_status(Stream& stream) {
  require(implicit_capture(stream) == nullptr, "a blocking stream is being captured", Status::kCaptureImplicit);
  return !stream.capture               ? CU_STREAM_CAPTURE_STATUS_NONE
         : stream.capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                       : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

void update_capture_dependencies(Call& call, Stream& stream, std::span<const Handle> nodes, bool replace) {
  require(stream.capture != nullptr, "the stream is not being captured", Status::kIllegalState);
  require_valid(*stream.capture);
  check_nodes(call, captured_graph(stream), nodes);
  const std::vector<Handle> copied(nodes.begin(), nodes.end());  // they may be the frontier itself
  if (replace) stream.frontier.clear();
  add_to_frontier(stream, copied);
}

}  // namespace wg::device
