#include "preload/libraries/nccl/stalls.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <map>

#include "device/memory/memory_file.h"
#include "device/model/lock.h"
#include "device/model/run.h"
#include "device/queue/blocked_threads.h"
#include "device/queue/executor.h"
#include "report/codec.h"

namespace wg::preload::libraries::nccl {

auto fields(report::Is<RemoteFile> auto& file) { return std::tie(file.process, file.number); }

namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;

constexpr std::string_view kCardName = "warpgrind-rank";
constexpr auto kBetweenLooks = 100ms;
/// How long a process waits before it counts as stuck, unless all its threads are blocked for good. If it holds a rank
/// that it waits for, a thread of its own may well be on the way.
constexpr auto kPatience = 1s, kPatienceForItself = 10s;

struct Card {
  uint64_t spell = 0;  // it changes whenever the process has moved on
  uint64_t looks = 0;  // it rises for as long as the process runs, so one that has been stopped is not stuck
  std::vector<RemoteFile> awaited;
  std::vector<report::Site> sites;
};

auto fields(report::Is<Card> auto& card) { return std::tie(card.spell, card.looks, card.awaited, card.sites); }

using Cards = std::map<RemoteFile, Card>;

class Lookout {
 public:
  static Lookout& only() {
    static auto* const lookout = new Lookout;
    return *lookout;
  }

  RemoteFile card() const { return {getpid(), file_.get()}; }

  void look() {
    if (Steady::now() < latest_look_ + kBetweenLooks) return;
    latest_look_ = Steady::now();
    Card own{spell_, ++looks_};
    for (const Waiter* waiter : waiters) {
      std::ranges::copy(waiter->awaited(), std::back_inserter(own.awaited));
      if (!waiter->awaited().empty()) own.sites.push_back(waiter->site());
    }
    if (!is_stuck(own)) return withdraw();
    publish(report::written_fields(own));
    Cards cards = read_all_awaited();
    const auto is_unmoved = [](const Cards::value_type& now, const Cards::value_type& before) {
      return now.first == before.first && now.second.spell == before.second.spell;
    };
    const auto has_looked = [](const Cards::value_type& now, const Cards::value_type& before) {
      return now.second.looks > before.second.looks + 1;
    };
    if (!std::ranges::equal(cards, first_seen_, is_unmoved)) {
      first_seen_ = std::move(cards);
    } else if (!cards.empty() && std::ranges::equal(cards, first_seen_, has_looked)) {
      report_deadlock(cards);
      for (Waiter* waiter : waiters) waiter->give_up();
    }
  }

  void withdraw() {
    ++spell_;
    first_seen_.clear();
    if (published_bytes_ != 0) publish("");
  }

  std::vector<Waiter*> waiters;

 private:
  bool is_stuck(const Card& own) const {
    const auto waited = [] {
      const std::scoped_lock lock(device::device_lock());
      return device::executor().awaited_in_vain_for();
    }();
    if (waited < kBetweenLooks) return false;
    if (device::other_threads_are_blocked()) return true;
    const device::ProgramThreads threads = device::program_threads({});
    const bool awaits_itself = std::ranges::count(own.awaited, card()) != 0;
    return threads.busy == 0 && threads.sleeping == 0 && waited >= (awaits_itself ? kPatienceForItself : kPatience);
  }

  /// A reader that comes in between sees no card, or one that it cannot read.
  void publish(const std::string& text) {
    const bool keeps_size = text.size() == std::exchange(published_bytes_, text.size());
    if ((!keeps_size && ftruncate(file_.get(), 0) != 0) || pwrite(file_.get(), text.data(), text.size(), 0) < 0)
      throw std::system_error(errno, std::generic_category(), "telling the other ranks of a wait");
  }

  /// Empty unless they are all stuck.
  Cards read_all_awaited() const {
    Cards cards;
    for (std::vector<RemoteFile> left = {card()}; !left.empty();) {
      const RemoteFile next = left.back();
      left.pop_back();
      const auto [entry, is_new] = cards.try_emplace(next);
      if (!is_new) continue;
      const FileDescriptor file = next.open(kCardName);
      std::string text(file ? device::size_of_file(file.get()) : 0, '\0');
      if (text.empty() || pread(file.get(), text.data(), text.size(), 0) < 0 ||
          !report::read_fields(text, entry->second))
        return {};
      std::ranges::copy(entry->second.awaited, std::back_inserter(left));
    }
    return cards;
  }

  static void report_deadlock(const Cards& cards) {
    report::Finding finding{
        .kind = report::Kind::kDeadlock,
        .message = "ranks wait for each other in operations of NCCL that can never end",
        .why =
            "an operation ends only once the ranks that it waits for have reached theirs. All of those wait in "
            "another first, or their host waits for one.",
        .help =
            "make every rank use its communicators in the same order, and put sends and receives that cross into "
            "one group"};
    for (const auto& [file, card] : cards) std::ranges::copy(card.sites, std::back_inserter(finding.sites));
    std::ranges::stable_sort(finding.sites, {}, &report::Site::label);
    device::run_sink().finding(std::move(finding));
  }

  FileDescriptor file_ = device::new_memory_file(std::string(kCardName));
  size_t published_bytes_ = 0;
  uint64_t spell_ = 0, looks_ = 0;
  Steady::time_point latest_look_;
  Cards first_seen_;
};

}  // namespace

RemoteFile own_card() { return Lookout::only().card(); }

Waiter::Waiter() { Lookout::only().waiters.push_back(this); }

Waiter::~Waiter() {
  std::erase(Lookout::only().waiters, this);
  Lookout::only().withdraw();
}

void look_for_deadlock() { Lookout::only().look(); }

}  // namespace wg::preload::libraries::nccl
