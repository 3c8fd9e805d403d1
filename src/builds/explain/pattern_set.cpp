#include "builds/explain/pattern_set.h"

#include <re2/filtered_re2.h>
#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "builds/explain/strings.h"
#include "support/error.h"

namespace wg::builds::logs {
namespace {

constexpr int kShortestWord = 3;
constexpr size_t kMostRemembered = 20000;

RE2::Options options() {
  RE2::Options result(RE2::Latin1);
  result.set_log_errors(false);
  return result;
}

std::string to_re2(std::string_view pattern) {
  std::string out = "(?m)";
  bool in_class = false;
  while (!pattern.empty()) {
    size_t length = 1;
    if (pattern[0] == '\\') {
      length = std::min<size_t>(2, pattern.size());
      out += pattern.substr(0, length);
    } else if (!in_class && pattern.starts_with(" ... ")) {
      length = 5;
      out += "(?s:.*?)";
    } else if (!in_class && pattern[0] == ' ') {
      out += "\\s*";
    } else {
      in_class = pattern[0] == '[' || (in_class && pattern[0] != ']');
      out += pattern[0];
    }
    pattern.remove_prefix(length);
  }
  return out;
}

[[noreturn]] void refuse(const std::string& pattern) {
  throw InternalError("the pattern `" + pattern + "` is malformed: " + RE2(to_re2(pattern), options()).error());
}

// Patterns come from the rules and the code, never from a log, so there is a bound on how many are kept.
const RE2& compiled(const std::string& pattern) {
  thread_local std::unordered_map<std::string, RE2> known;
  if (const auto entry = known.find(pattern); entry != known.end() && entry->second.ok()) return entry->second;
  const RE2& expression = known.try_emplace(pattern, to_re2(pattern), options()).first->second;
  if (!expression.ok()) refuse(pattern);
  return expression;
}

std::optional<Match> find_in(const RE2& expression, std::string_view text, size_t from) {
  const re2::StringPiece subject(text.data(), text.size());
  if (!expression.Match(subject, from, text.size(), RE2::UNANCHORED, nullptr, 0)) return std::nullopt;
  std::vector<re2::StringPiece> groups(expression.NumberOfCapturingGroups() + 1);
  expression.Match(subject, from, text.size(), RE2::UNANCHORED, groups.data(), static_cast<int>(groups.size()));
  Match match;
  match.begin = groups[0].data() - text.data();
  match.end = match.begin + groups[0].size();
  for (const auto& [index, name] : expression.CapturingGroupNames()) {
    if (!groups[index].empty()) match.captures[name].assign(groups[index].data(), groups[index].size());
  }
  return match;
}

// Aho and Corasick's automaton as a full table, ignoring the case of ASCII letters.
class WordFinder {
 public:
  explicit WordFinder(std::span<const std::string> words) {
    for (const std::string& word : words) {
      for (const char c : word) {
        uint8_t& column = column_of_[static_cast<uint8_t>(c)];
        if (column == 0) column = static_cast<uint8_t>(columns_++);
      }
    }
    for (int c = 'A'; c <= 'Z'; ++c) column_of_[c] = column_of_[c + 'a' - 'A'];
    add_state();
    for (size_t i = 0; i < words.size(); ++i) insert(words[i], static_cast<int>(i));
    link_failures();
  }

  template <class Found>
  void search(std::string_view text, Found found) const {
    uint32_t row = 0;
    for (const char c : text) {
      row = next_[row + column_of_[static_cast<uint8_t>(c)]];
      if ((row & kHasWords) == 0) continue;
      row ^= kHasWords;
      for (const int word : words_at_[row / columns_]) found(word);
    }
  }

 private:
  static constexpr uint32_t kHasWords = 1U << 31;

  uint32_t add_state() {
    next_.resize(next_.size() + columns_);
    words_at_.emplace_back();
    return static_cast<uint32_t>(next_.size() - columns_);
  }

  void insert(std::string_view word, int id) {
    uint32_t row = 0;
    for (const char c : word) {
      const size_t cell = row + column_of_[static_cast<uint8_t>(c)];
      if (next_[cell] == 0) next_[cell] = add_state();
      row = next_[cell];
    }
    words_at_[row / columns_].push_back(id);
  }

  void link_failures() {
    struct Visit {
      uint32_t row, fallback;
    };
    std::vector<Visit> queue{{0, 0}};
    for (size_t i = 0; i < queue.size(); ++i) {
      const auto [row, fallback] = queue[i];
      std::vector<int>& words = words_at_[row / columns_];
      if (row != 0) std::ranges::copy(words_at_[fallback / columns_], std::back_inserter(words));
      for (uint32_t column = 0; column < columns_; ++column) {
        const uint32_t otherwise = row == 0 ? 0 : next_[fallback + column];
        if (next_[row + column] == 0) {
          next_[row + column] = otherwise;
        } else {
          queue.push_back({next_[row + column], otherwise});
        }
      }
    }
    for (uint32_t& row : next_) row |= words_at_[row / columns_].empty() ? 0 : kHasWords;
  }

  std::array<uint8_t, 256> column_of_{};
  uint32_t columns_ = 1;
  std::vector<uint32_t> next_;  // a state is the offset of its row
  std::vector<std::vector<int>> words_at_;
};

// The finaliser of SplitMix64. Sums of it tell sets of words apart.
uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

}  // namespace

struct PatternSet::Tables {
  re2::FilteredRE2 patterns{kShortestWord};
  std::vector<std::string> words;
  std::optional<WordFinder> finder;
};

PatternSet::PatternSet(std::span<const std::string> patterns) : tables_(std::make_unique<Tables>()) {
  for (const std::string& pattern : patterns) {
    int id = 0;
    if (tables_->patterns.Add(to_re2(pattern), options(), &id) != RE2::NoError) refuse(pattern);
  }
  tables_->patterns.Compile(&tables_->words);
  tables_->finder.emplace(tables_->words);
}

PatternSet::~PatternSet() = default;

std::optional<Match> PatternSet::find(size_t pattern, std::string_view text, size_t from) const {
  return find_in(tables_->patterns.GetRE2(static_cast<int>(pattern)), text, from);
}

// A long log repeats a few kinds of line, whose ordinary words let the same patterns through again and again. One
// automaton for all of those rules them out in one pass over the text, where each would take a pass of its own.
class PatternSet::Filter::Frequent {
 public:
  explicit Frequent(const re2::FilteredRE2& patterns)
      : patterns_(patterns), counts_(patterns.NumRegexps()), slots_(patterns.NumRegexps(), kNoSlot) {
    patterns.AllPotentials({}, &wordless_);
  }

  std::span<const int> narrow(const std::vector<int>& candidates, std::string_view text) {
    ++calls_;
    if (calls_ >= kFirstRebuild && std::has_single_bit(calls_)) rebuild();
    size_t in_set = 0;
    for (const int pattern : candidates) {
      ++counts_[pattern];
      in_set += slots_[pattern] != kNoSlot ? 1 : 0;
    }
    if (in_set < 2) return candidates;
    RE2::Set::ErrorInfo error{};
    set_->Match(re2::StringPiece(text.data(), text.size()), &matched_, &error);
    if (error.kind != RE2::Set::kNoError) return candidates;
    kept_.clear();
    std::ranges::copy_if(candidates, std::back_inserter(kept_), [&](int pattern) {
      return slots_[pattern] == kNoSlot || std::ranges::count(matched_, slots_[pattern]) != 0;
    });
    return kept_;
  }

 private:
  static constexpr int kNoSlot = -1;
  static constexpr uint64_t kFirstRebuild = 1024, kOneIn = 16;

  void rebuild() {
    set_.emplace(options(), RE2::UNANCHORED);
    for (int pattern = 0; pattern < patterns_.NumRegexps(); ++pattern) {
      const bool frequent = counts_[pattern] * kOneIn > calls_ && std::ranges::count(wordless_, pattern) == 0;
      slots_[pattern] = frequent ? set_->Add(patterns_.GetRE2(pattern).pattern(), nullptr) : kNoSlot;
    }
    if (!set_->Compile()) std::ranges::fill(slots_, kNoSlot);
  }

  const re2::FilteredRE2& patterns_;
  std::optional<RE2::Set> set_;
  uint64_t calls_ = 0;
  std::vector<uint64_t> counts_;  // how often each pattern was a candidate
  std::vector<int> slots_;        // each pattern's index in set_
  std::vector<int> wordless_, matched_, kept_;
};

PatternSet::Filter::Filter(const PatternSet& set)
    : set_(set), frequent_(std::make_unique<Frequent>(set.tables_->patterns)) {}

PatternSet::Filter::~Filter() = default;

std::span<const int> PatternSet::Filter::candidates(std::string_view text) {
  const Tables& tables = *set_.tables_;
  seen_in_.resize(tables.words.size());
  words_.clear();
  ++call_;
  uint64_t hash = 0;
  tables.finder->search(text, [&](int word) {
    if (std::exchange(seen_in_[word], call_) == call_) return;
    words_.push_back(word);
    hash += scramble(word + 1);
  });
  if (remembered_.size() > kMostRemembered) remembered_.clear();
  const auto [entry, is_new] = remembered_.try_emplace(hash);
  if (is_new) {
    tables.patterns.AllPotentials(words_, &entry->second);
    std::ranges::sort(entry->second);
  }
  return frequent_->narrow(entry->second, text);
}

std::optional<Match> first_match(const std::string& pattern, std::string_view text) {
  return find_in(compiled(pattern), text, 0);
}

bool occurs(const std::string& pattern, std::string_view text) {
  return RE2::PartialMatch(re2::StringPiece(text.data(), text.size()), compiled(pattern));
}

}  // namespace wg::builds::logs
