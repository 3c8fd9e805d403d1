// A row of the table describes a blocking function. Its non-blocking, persistent and large-count forms follow from it.
#include "preload/mpi/transfers.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <map>
#include <utility>

#include "device/host/host_transfer.h"
#include "preload/mpi/datatype.h"
#include "preload/mpi/requests.h"
#include "preload/mpi/unchecked.h"
#include "support/error.h"

namespace wg::preload::mpi {
namespace {

using check::Use;

/// How many times a buffer holds its count of elements, or which of an array of counts it holds.
enum class Share : uint8_t { kOne, kOfEachRank, kOfThisRank };
enum class Where : uint8_t { kEverywhere, kAtRoot, kElsewhere };

struct Side {
  Share share = Share::kOne;
  Where where = Where::kEverywhere;
};

/// The parameters have a letter each, up to the communicator. A buffer takes the first count and type that follow it.
///
///   s  the buffer to send      n  a count            t  a datatype    p  the rank of a peer
///   r  the buffer to receive   N  an array of them   o  the root      c  the communicator
///   b  one buffer for both     D  displacements      .  anything else
struct Row {
  std::string_view name, parameters;
  Side sent{}, received{};

  bool is_collective() const { return parameters.find('p') == std::string_view::npos; }
};

constexpr Side kOne, kEach{Share::kOfEachRank}, kOwn{Share::kOfThisRank};
constexpr Side kOneAtRoot{Share::kOne, Where::kAtRoot}, kEachAtRoot{Share::kOfEachRank, Where::kAtRoot};

constexpr Row kRows[] = {
    {"Send", "sntp.c"},
    {"Bsend", "sntp.c"},
    {"Rsend", "sntp.c"},
    {"Ssend", "sntp.c"},
    {"Recv", "rntp.c"},
    {"Sendrecv", "sntp.rntp.c"},
    {"Sendrecv_replace", "bntp.p.c"},
    {"Bcast", "bntoc", kOneAtRoot, {Share::kOne, Where::kElsewhere}},
    {"Reduce", "srnt.oc", kOne, kOneAtRoot},
    {"Allreduce", "srnt.c"},
    {"Scan", "srnt.c"},
    {"Exscan", "srnt.c"},
    {"Reduce_scatter", "srNt.c", kEach, kOwn},
    {"Reduce_scatter_block", "srnt.c", kEach, kOne},
    {"Gather", "sntrntoc", kOne, kEachAtRoot},
    {"Gatherv", "sntrNDtoc", kOne, kEachAtRoot},
    {"Scatter", "sntrntoc", kEachAtRoot, kOne},
    {"Scatterv", "sNDtrntoc", kEachAtRoot, kOne},
    {"Allgather", "sntrntc", kOne, kEach},
    {"Allgatherv", "sntrNDtc", kOne, kEach},
    {"Alltoall", "sntrntc", kEach, kEach},
    {"Alltoallv", "sNDtrNDtc", kEach, kEach},
};

enum class Form : uint8_t { kBlocking, kNonBlocking, kPersistent };

struct Variant {
  const Row& row;
  Form form;
  bool large;  // its counts and displacements have 64 bits
};

constexpr size_t kAbsent = std::string_view::npos;

/// What one call does to CUDA's memory.
class Arguments {
 public:
  Arguments(const Variant& variant, const Words& words)
      : row_(variant.row),
        large_(variant.large),
        words_(words),
        source_(row_.parameters.find_first_of("sb")),
        target_(row_.parameters.find_first_of("rb")) {}

  Word communicator() const { return words_.at(row_.parameters.find('c')); }
  bool may_name_memory() const { return may_name_memory(source_) || may_name_memory(target_); }

  bool is_between_groups() const {
    int between = 0;
    if (row_.is_collective()) library.comm_test_inter(communicator(), &between);
    return between != 0;
  }
  std::string buffer_digits() const { return fmt::format("{}{}", source_, target_); }

  /// By the position of their parameters.
  std::map<size_t, device::HostBuffer> buffers() {
    library.comm_rank(communicator(), &rank_);
    library.comm_size(communicator(), &ranks_);
    const bool sends = source_ != kAbsent && takes_part(row_.sent, row_.parameters.find('p'));
    const bool receives = target_ != kAbsent && takes_part(row_.received, row_.parameters.rfind('p'));
    const bool in_place = sends && receives && words_[source_] == library.in_place();
    std::vector<Part> written = receives ? parts_of(target_, row_.received.share) : std::vector<Part>();
    if (in_place && row_.sent.share == Share::kOne && row_.received.share == Share::kOfEachRank) {
      if (!written.empty()) add(target_, {std::exchange(written[rank_], {})}, Use::kRead);
    } else if (sends) {
      const size_t source = in_place ? target_ : source_;
      add(source, parts_of(source, row_.sent.share), Use::kRead);
    }
    add(target_, written, Use::kWrite);
    std::erase_if(buffers_, [](const auto& entry) { return entry.second.spans.empty(); });
    return std::move(buffers_);
  }

 private:
  /// In elements.
  struct Part {
    int64_t first = 0, count = 0;
  };

  /// A null buffer is MPI_BOTTOM, whose datatype holds the addresses.
  bool may_name_memory(size_t buffer) const {
    return buffer != kAbsent && (words_[buffer] == 0 || memory::AddressSpace::is_device_address(words_[buffer]));
  }

  bool takes_part(Side side, size_t peer) const {
    if (peer != kAbsent) return int_of(words_[peer]) != library.proc_null();
    return side.where == Where::kEverywhere ||
           (int_of(words_.at(row_.parameters.find('o'))) == rank_) == (side.where == Where::kAtRoot);
  }

  int64_t element_of(size_t array, int index) const {
    return large_ ? reinterpret_cast<const int64_t*>(words_[array])[index]
                  : reinterpret_cast<const int*>(words_[array])[index];
  }

  std::vector<Part> parts_of(size_t buffer, Share share) const {
    if (!may_name_memory(buffer)) return {};
    const size_t counts = row_.parameters.find_first_of("nN", buffer);
    const auto count_of = [&](int rank) -> int64_t {
      if (row_.parameters[counts] == 'N') return element_of(counts, rank);
      return large_ ? static_cast<int64_t>(words_[counts]) : int_of(words_[counts]);
    };
    if (share != Share::kOfEachRank) return {{0, count_of(rank_)}};
    std::vector<Part> parts;
    for (int rank = 0; rank < ranks_; ++rank) {
      const int64_t next = parts.empty() ? 0 : parts.back().first + parts.back().count;
      parts.push_back({row_.parameters[counts + 1] == 'D' ? element_of(counts + 1, rank) : next, count_of(rank)});
    }
    return parts;
  }

  void add(size_t buffer, const std::vector<Part>& parts, Use use) {
    if (std::ranges::none_of(parts, [](const Part& part) { return part.count > 0; })) return;
    const Word pointer = words_[buffer], type = words_.at(row_.parameters.find('t', buffer));
    if (pointer == 0) {
      if (!memory::AddressSpace::is_device_address(Datatype::first_byte(type))) return;
      throw Unsupported("MPI_BOTTOM, with a datatype that holds addresses of CUDA's memory, is not supported");
    }
    const Datatype datatype(type, communicator());
    buffers_[buffer].pointer = pointer;
    for (const Part& part : parts) datatype.add_spans(buffers_[buffer].spans, pointer, part.first, part.count, use);
  }

  const Row& row_;
  const bool large_;
  const Words& words_;
  const size_t source_, target_;
  int rank_ = 0, ranks_ = 0;
  std::map<size_t, device::HostBuffer> buffers_;
};

std::shared_ptr<const check::StreamAdvice> advice_for(Form form) {
  static const auto advice = std::make_shared<const check::StreamAdvice>(check::StreamAdvice{
      .why = "the request of (1) has not been completed, so MPI may still be using the buffer.",
      .help = "complete the request, with `MPI_Wait` or a `MPI_Test` that succeeds, between (1) and (2)"});
  return form == Form::kBlocking ? nullptr : advice;
}

int transfer_buffers(const Variant& variant, const Function& function, Words& words,
                     std::map<size_t, device::HostBuffer> buffers) {
  std::shared_ptr<device::HostTransfer> transfer;
  const bool opened = function.in_model([&](device::Call& call) {
    std::vector<device::HostBuffer> all;
    all.reserve(buffers.size());
    for (auto& [position, buffer] : buffers) all.push_back(std::move(buffer));
    transfer = std::make_shared<device::HostTransfer>(std::move(all), advice_for(variant.form));
    if (variant.form != Form::kPersistent) transfer->begin(call);
  });
  if (!opened) return kBadBuffer;
  for (size_t index = 0; const auto& [position, buffer] : buffers) words[position] = transfer->view_of(index++);
  const int result = function.pass(words);
  if (variant.form == Form::kBlocking || result != kSuccess) {
    function.in_model([&](device::Call& /*call*/) { transfer->end(); });
    return result;
  }
  // A persistent collective has an MPI_Info before its request.
  const bool persistent = variant.form == Form::kPersistent;
  const size_t request = variant.row.parameters.size() + (persistent && variant.row.is_collective() ? 1 : 0);
  remember_request(words[request], std::move(transfer), persistent);
  return result;
}

int run_transfer(const Variant& variant, const Function& function, Words& words) {
  Arguments arguments(variant, words);
  if (!arguments.may_name_memory()) return function.pass(words);
  if (arguments.is_between_groups())
    return pass_unchecked(arguments.buffer_digits(), " with an intercommunicator", function, words);
  std::map<size_t, device::HostBuffer> buffers;
  try {
    buffers = arguments.buffers();
  } catch (const std::exception&) {
    function.in_model(
        [failure = std::current_exception()](device::Call& /*call*/) { std::rethrow_exception(failure); });
    library.comm_call_errhandler(arguments.communicator(), kBadBuffer);
    return kBadBuffer;
  }
  return buffers.empty() ? function.pass(words) : transfer_buffers(variant, function, words, std::move(buffers));
}

}  // namespace

void add_transfers(std::vector<Function>& functions) {
  for (const Row& row : kRows) {
    const auto initial = static_cast<char>(row.name[0] - 'A' + 'a');
    const std::pair<Form, std::string> forms[] = {
        {Form::kBlocking, fmt::format("MPI_{}", row.name)},
        {Form::kNonBlocking, fmt::format("MPI_I{}{}", initial, row.name.substr(1))},
        {Form::kPersistent, fmt::format("MPI_{}_init", row.name)}};
    for (const auto& [form, name] : forms) {
      functions.push_back({name, std::bind_front(run_transfer, Variant{row, form, false})});
      functions.push_back({name + "_c", std::bind_front(run_transfer, Variant{row, form, true})});
    }
  }
}

}  // namespace wg::preload::mpi
