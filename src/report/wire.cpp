#include "report/wire.h"

#include "report/codec.h"

namespace wg {

auto fields(report::Is<CheckSet> auto& v) {
  return std::tie(v.memory, v.init, v.race, v.sync, v.stream, v.leak, v.api, v.numeric);
}
auto fields(report::Is<RunOptions> auto& v) {
  // Unpacking stops the build when RunOptions gains a field that is not listed here.
  auto& [arch, arch_is_given, devices, sms, checks, strict, kernel, exclude, skip, count, sample, seed, jobs,
         deterministic, predicts, tries, reads, test_budget, on_gpu, deep, compare, capture, budget, command] = v;
  return std::tie(arch, arch_is_given, devices, sms, checks, strict, kernel, exclude, skip, count, sample, seed, jobs,
                  deterministic, predicts, tries, reads, test_budget, on_gpu, deep, compare, capture, budget, command);
}

}  // namespace wg

namespace wg::report::activity {

auto fields(Is<Process> auto& v) { return std::tie(v.program, v.gpu_times); }
auto fields(Is<Lane> auto& v) { return std::tie(v.id, v.kind, v.number, v.device); }
auto fields(Is<LaneName> auto& v) { return std::tie(v.lane, v.name); }
auto fields(Is<HostStack> auto& v) { return std::tie(v.id, v.frames); }
auto fields(Is<Kernel> auto& v) { return std::tie(v.id, v.name, v.binary, v.source); }
auto fields(Is<Detail> auto& v) { return std::tie(v.name, v.value); }
auto fields(Is<Operation> auto& v) {
  return std::tie(v.id, v.kind, v.lane, v.name, v.kernel, v.launch, v.call, v.stack, v.node_stack, v.start, v.end,
                  v.details);
}
auto fields(Is<Started> auto& v) { return std::tie(v.operation, v.at); }
auto fields(Is<Ended> auto& v) { return std::tie(v.operation, v.at); }
auto fields(Is<Order> auto& v) { return std::tie(v.from, v.to, v.reason, v.call); }
auto fields(Is<Race> auto& v) { return std::tie(v.one, v.other, v.finding); }
auto fields(Is<Code::Place> auto& v) { return std::tie(v.file, v.line, v.inlined_at); }
auto fields(Is<Code> auto& v) { return std::tie(v.id, v.name, v.files, v.places, v.blocks); }
auto fields(Is<Counts> auto& v) { return std::tie(v.code, v.threads); }
auto fields(Is<KernelSources> auto& v) { return std::tie(v.binary, v.files); }
auto fields(Is<Batch> auto& v) { return std::tie(v.pid, v.items); }

}  // namespace wg::report::activity

namespace wg::report {

auto fields(Is<Witness> auto& v) { return std::tie(v.pid, v.command, v.rank, v.test); }
auto fields(Is<Hello> auto& v) { return std::tie(v.process, v.program); }
auto fields(Is<Goodbye> auto& v) { return std::tie(v.pid, v.exit_code); }
auto fields(Is<FirstFinding> auto& v) { return std::tie(v.id, v.finding, v.scope, v.pid); }
auto fields(Is<Repeat> auto& v) { return std::tie(v.id, v.count, v.scope); }
auto fields(Is<ScopedGap> auto& v) { return std::tie(v.gap, v.scope); }
auto fields(Is<Question> auto& v) { return std::tie(v.scope, v.spool, v.token, v.test, v.pid); }
auto fields(Is<Remark> auto& v) { return std::tie(v.id, v.kind, v.text, v.fails); }
auto fields(Is<Answer> auto& v) { return std::tie(v.remarks); }
auto fields(Is<Excuse> auto& v) { return std::tie(v.scope, v.id); }
auto fields(Is<Note> auto& v) { return std::tie(v.text); }
auto fields(Is<Progress> auto& v) { return std::tie(v.kernel, v.blocks_done, v.blocks, v.test); }
auto fields(Is<RanOnHost> auto& v) { return std::tie(v.name, v.count); }
auto fields(Is<Allowance> auto& v) { return std::tie(v.rule, v.count); }
auto fields(Is<Skipped> auto& v) { return std::tie(v.what, v.chosen); }
auto fields(Is<RanOnGpu> auto& v) { return std::tie(v.name, v.architecture); }
auto fields(Is<Captured> auto& v) { return std::tie(v.draft); }
auto fields(Is<Destination> auto& v) { return std::tie(v.spool, v.token, v.collector, v.scope); }

std::string encode(const Record& record) { return written_fields(record); }
std::string encode(const RunOptions& options) { return written_fields(options); }
std::string encode(const Destination& destination) { return written_fields(destination); }

bool decode(std::string_view text, Record& record) { return read_fields(text, record); }
bool decode(std::string_view text, RunOptions& options) { return read_fields(text, options); }
bool decode(std::string_view text, Destination& destination) { return read_fields(text, destination); }

}  // namespace wg::report
