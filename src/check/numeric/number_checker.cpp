// NumberChecker: what both kinds of value share.
#include "check/numeric/number_checker.h"

#include <algorithm>

#include "engine/simt/worker.h"

namespace wg::check {
namespace {

using engine::LaneMask;
using engine::lanes_of;
using engine::Row;

constexpr uint32_t kOperationsBetweenCleanChecks = 16;
/// A worker follows this many values from each place, whatever that costs.
constexpr uint32_t kValuesAlwaysFollowed = 16;
/// Beyond those it traces at most this many operations, and one in kShareTraced of all that it runs.
constexpr uint64_t kOperationsAlwaysTraced = 1 << 17, kShareTraced = 32;

bool has_no_marks(engine::Frame* frame) {
  for (; frame != nullptr; frame = frame->caller) {
    if (const auto* shadow = frame->attached.find<NumberShadow>(); shadow != nullptr && !shadow->clean()) return false;
  }
  return true;
}

}  // namespace

NumberChecker::NumberChecker(CheckedLaunch& launch)
    : Observer(engine::EventMask{engine::Event::kFrame, engine::Event::kRegisters, engine::Event::kNonFinite,
                                 engine::Event::kStaging, engine::Event::kTensorMemory, engine::Event::kStrongRead,
                                 engine::Event::kOnlyShadowed}
                   .with_accesses()),
      launch_(launch),
      births_(births_of(launch.process)) {}

NumberChecker* NumberChecker::of(const engine::Context& context) {
  if (context.watchers == 0) return nullptr;  // handlers also run on shadows, and in the compiler's passes
  const auto* state = context.block->attached.find<NumberBlock>();
  const bool watches = state != nullptr && state->followed && (context.watchers & state->checker->self()) != 0;
  return watches ? state->checker : nullptr;
}

bool NumberChecker::on_block_start(engine::Block& block) {
  auto& state = block.attached.get<NumberBlock>();
  state.checker = this;
  state.followed = launch_.checks.numeric && launch_.samples(block);
  state.shared.reset(0, 0);
  state.tensor_memory.reset();
  block.heedless |= self();
  state.stacks.clear();
  return true;
}

void NumberChecker::on_frame(engine::Warp& /*warp*/, engine::Frame& frame, LaneMask lanes) {
  if (auto* shadow = frame.attached.find<NumberShadow>())
    shadow->clear_all(lanes == frame.lanes ? engine::kAllLanes : lanes);
}

void NumberChecker::on_row_copy(engine::Frame& to, Row to_row, engine::Frame& from, Row from_row, LaneMask lanes) {
  for (const unsigned lane : lanes_of(lanes))
    NumberShadow::of(to).set(to_row, lane, NumberShadow::of(from).get(from_row, lane));
}

void NumberChecker::trace(engine::Context& context) const {
  if (!traces(*context.warp)) context.limit = nullptr;
  context.warp->traced_by |= self();
}

bool NumberChecker::may_follow(const engine::Context& context, const engine::Instr& instr) {
  if (traced_operations_ < kOperationsAlwaysTraced + context.worker->operations / kShareTraced) return true;
  const engine::Site site = context.frame->line_site(&instr);
  engine::Site& exhausted = exhausted_[site % exhausted_.size()];
  if (exhausted == site) return false;
  if (++birthplaces_[site].count <= kValuesAlwaysFollowed) return true;
  birthplaces_[site].count = kValuesAlwaysFollowed;
  exhausted = site;
  return false;
}

Origin NumberChecker::give_birth(engine::Context& context, const engine::Instr& instr, unsigned lane, uint32_t variant,
                                 FunctionRef<report::Finding()> describe) {
  trace(context);
  const engine::Site site = context.frame->line_site(&instr);
  const uint64_t place = uint64_t{variant + 1} << 32 | site;
  if (latest_birth_.first != place) latest_birth_ = {place, &birthplaces_[place].origin};
  Origin& origin = *latest_birth_.second;
  if (origin != 0) return origin;
  LaunchFindings& findings = launch_.findings;
  const engine::Where where = engine::where(context, &instr, engine::lane_bit(lane));
  const auto describe_whole = [&] {
    report::Finding finding = describe();
    finding.severity = report::Severity::kWarning;
    finding.sites.push_back(findings.site("origin", where, finding.notes.front()));
    finding.notes.clear();
    findings.place(finding);
    return finding;
  };
  origin = births_.add(site, uint64_t{findings.spec().stack.id()} << 32 | variant, describe_whole);
  findings.offer_origin(where, describe_whole);
  return origin;
}

void NumberChecker::disown_births() {
  for (const auto& [place, known] : birthplaces_) {
    if (known.origin != 0) births_.disown(known.origin);
  }
}

void NumberChecker::report(const engine::Context& context, const engine::Instr& instr, unsigned lane, Origin origin,
                           std::string_view reaches) {
  std::optional<report::Finding> finding = births_.claim(origin, reaches);
  if (!finding) return;
  const engine::Where where = engine::where(context, &instr, engine::lane_bit(lane));
  finding->sites.insert(finding->sites.begin() + 1, launch_.findings.site("use", where, "used"));
  launch_.findings.add({finding->kind, 0, origin}, where, 1, [&] { return *finding; });
}

void NumberChecker::follow_effect(const engine::Context& context, const engine::Instr& instr,
                                  const engine::Detail& detail) {
  NumberShadow& shadow = NumberShadow::of(*context.frame);
  if (detail.control() == engine::Control::kLeave) return shadow.clear_all(context.lanes);
  const bool steers = instr.source_count != 0 && (detail.has_target() || (instr.flow.steering & 1) != 0);
  const LaneMask lanes = steers ? shadow.tainted(instr.sources()[0]) & context.active : 0;
  const Origin origin = lanes != 0 ? shadow.get(instr.sources()[0], engine::first_lane(lanes)).origin : 0;
  if ((origin & kSpoiled) != 0 && detail.has_target()) {
    report(context, instr, engine::first_lane(lanes), origin, "decides a branch");
  } else if ((origin & kSpoiled) != 0) {
    address_ = {&instr, lanes, origin};
    launch_.findings.suspect(context.frame->line_site(&instr), [&] { return births_.describe(origin); });
  }
  // An atomic's result may overwrite its operand, which the access still needs.
  const std::span<const Row> operands = instr.sources().subspan(std::min<size_t>(instr.source_count, 1));
  for (const Row row : instr.results()) {
    if (std::ranges::count(operands, row) == 0) shadow.clear(row, context.active);
  }
}

void NumberChecker::on_operation(engine::Context& context, const engine::Instr& instr, const engine::Detail& detail,
                                 engine::Site /*site*/) {
  using Rule = engine::Flow::Rule;
  NumberShadow& shadow = NumberShadow::of(*context.frame);
  address_.lanes = followed_lanes_ = 0;
  ++traced_operations_;
  if (shadow.clean()) {
    const auto is_clean = [](const engine::Strand& strand) { return has_no_marks(strand.frame); };
    if (traced_operations_ % kOperationsBetweenCleanChecks == 0 && !detail.collective() &&
        has_no_marks(context.frame) && std::ranges::all_of(context.warp->parked(), is_clean))
      context.warp->traced_by &= ~self();
    return;
  }
  if (const LaneMask unsure = detail.guarded ? shadow.tainted(instr.guard) & context.lanes : 0; unsure != 0) {
    const unsigned lane = engine::first_lane(unsure);
    report(context, instr, lane, shadow.get(instr.guard, lane).origin, "decides whether an instruction runs");
  }
  if (instr.flow.rule == Rule::kEffect) return follow_effect(context, instr, detail);

  LaneMask marked = 0, wrapped = 0;
  for (const Row row : instr.flow.rule != Rule::kDefined ? instr.sources() : std::span<const Row>()) {
    const LaneMask lanes = shadow.tainted(row) & context.active;
    marked |= lanes;
    for (const unsigned lane : lanes_of(detail.opcode != engine::Opcode::kMatrixProduct ? lanes : 0))
      wrapped |= (shadow.get(row, lane).origin & kWrapped) != 0 ? engine::lane_bit(lane) : 0;
  }
  const bool moves = instr.flow.rule == Rule::kMove || instr.flow.rule == Rule::kCustom;
  const bool is_lanewise = engine::is_lanewise(detail.opcode) && instr.result_count == 1;
  if (marked != 0 && moves && (!is_lanewise || moves_whole_values(instr, detail) || (wrapped == 0 && !detail.computes)))
    return mover_.run(context, instr, detail, shadow, [](Origin origin, bool /*chosen*/) { return origin; });
  if (marked == 0 || !is_lanewise) {
    for (const Row row : instr.results()) shadow.clear(row, context.active);
    return;
  }
  followed_lanes_ = marked;
  Marks results{};
  if (marked != wrapped) follow_non_finite(context, instr, detail, marked & ~wrapped, results);
  for (const unsigned lane : lanes_of(wrapped)) results[lane] = follow_wrap(context, instr, detail, lane);
  shadow.clear(instr.results()[0], context.active);
  for (const unsigned lane : lanes_of(marked)) shadow.set(instr.results()[0], lane, results[lane]);
}

}  // namespace wg::check
