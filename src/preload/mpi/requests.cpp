#include "preload/mpi/requests.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <span>
#include <utility>

namespace wg::preload::mpi {
namespace {

struct Request {
  Word handle = 0, variable = 0;
  std::shared_ptr<device::HostTransfer> transfer;
  bool persistent = false;
};

Word handle_at(Word variable) {
  Word handle = 0;
  std::memcpy(&handle, reinterpret_cast<const void*>(variable), library.handle_bytes());
  return handle;
}

class Requests {
 public:
  void add(Request request) {
    const std::scoped_lock lock(mutex_);
    by_handle_.emplace(request.handle, std::move(request));
  }

  /// All sends that finish at once get the same handle. The variable tells them apart, unless the program has moved the
  /// handle to another. It then stands for them all.
  std::vector<Request> at(Word variable) {
    const std::scoped_lock lock(mutex_);
    std::vector<Request> found;
    if (by_handle_.empty() || variable == 0) return found;
    const auto [begin, end] = by_handle_.equal_range(handle_at(variable));
    for (auto entry = begin; entry != end; ++entry) found.push_back(entry->second);
    const auto is_elsewhere = [&](const Request& request) { return request.variable != variable; };
    if (!std::ranges::all_of(found, is_elsewhere)) std::erase_if(found, is_elsewhere);
    return found;
  }

  void remove(const Request& request) {
    const std::scoped_lock lock(mutex_);
    const auto [begin, end] = by_handle_.equal_range(request.handle);
    const auto found =
        std::find_if(begin, end, [&](const auto& entry) { return entry.second.transfer == request.transfer; });
    if (found != end) by_handle_.erase(found);
  }

 private:
  std::mutex mutex_;
  std::multimap<Word, Request> by_handle_;
};

Requests& requests() {
  static auto* const all = new Requests;
  return *all;
}

/// A function that completes requests. Its parameters have a letter each:
///
///   q  a request           Q  an array of them    h  the handle of one      n  the length of the array
///   f  whether all ended   i  which one did       k  how many did, and then which
struct Completion {
  const char* name;
  std::string_view parameters;
  bool frees = false;
};

constexpr Completion kCompletions[] = {
    {"Wait", "q"},  {"Waitall", "nQ"},  {"Waitany", "nQi"}, {"Waitsome", "nQk"}, {"Request_get_status", "hf"},
    {"Test", "qf"}, {"Testall", "nQf"}, {"Testany", "nQi"}, {"Testsome", "nQk"}, {"Request_free", "q", true},
};

/// For each request that a call is given, what is known of it.
std::vector<std::vector<Request>> requests_of(std::string_view parameters, const Words& words) {
  if (parameters[0] == 'h') return {requests().at(reinterpret_cast<Word>(words.data()))};
  if (parameters[0] == 'q') return {requests().at(words[0])};
  std::vector<std::vector<Request>> all;
  for (int index = 0; index < int_of(words[0]) && words[1] != 0; ++index)
    all.push_back(requests().at(words[1] + index * library.handle_bytes()));
  return all;
}

/// An index or a count that is MPI_UNDEFINED is negative.
bool has_ended(std::string_view parameters, const Words& words, int index) {
  const auto answer = [&](size_t later) { return reinterpret_cast<const int*>(words[parameters.size() - 1 + later]); };
  switch (parameters.back()) {
    case 'f':
      return *answer(0) != 0;
    case 'i':
      return *answer(0) == index;
    case 'k':
      return std::ranges::count(std::span(answer(1), std::max(*answer(0), 0)), index) != 0;
    default:
      return true;
  }
}

int complete(const Completion& completion, const Function& function, const Words& words) {
  // Afterwards the handles are gone, or another thread's.
  const auto given = requests_of(completion.parameters, words);
  const int result = function.pass(words);
  for (int index = 0; std::cmp_less(index, given.size()); ++index) {
    if (given[index].empty() || (result == kSuccess && !has_ended(completion.parameters, words, index))) continue;
    for (const Request& request : given[index]) {
      function.in_model([&](device::Call& /*call*/) { request.transfer->end(); });
      if (completion.frees || !request.persistent) requests().remove(request);
    }
  }
  return result;
}

int start_requests(std::string_view parameters, const Function& function, const Words& words) {
  for (const std::vector<Request>& given : requests_of(parameters, words)) {
    for (const Request& request : given) function.in_model([&](device::Call& call) { request.transfer->begin(call); });
  }
  return function.pass(words);
}

}  // namespace

void remember_request(Word variable, std::shared_ptr<device::HostTransfer> transfer, bool persistent) {
  requests().add({handle_at(variable), variable, std::move(transfer), persistent});
}

void add_completions(std::vector<Function>& functions) {
  for (const Completion& completion : kCompletions)
    functions.push_back({std::string("MPI_") + completion.name, std::bind_front(complete, completion)});
  functions.push_back({"MPI_Start", std::bind_front(start_requests, "q")});
  functions.push_back({"MPI_Startall", std::bind_front(start_requests, "nQ")});
}

}  // namespace wg::preload::mpi
