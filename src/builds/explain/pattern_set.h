// Hundreds of regular expressions, searched at about the cost of one.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace wg::builds::logs {

using Variables = std::map<std::string, std::string, std::less<>>;

struct Match {
  size_t begin = 0, end = 0;
  Variables captures;  // the named groups that took part
};

/// Patterns are RE2 expressions over bytes, with two changes that let them survive wrapping: a space stands for any
/// white space or none, and " ... " for anything up to the next part, line breaks included. `^` and `$` match at lines.
class PatternSet {
 public:
  /// Throws InternalError, naming the pattern, if one is malformed.
  explicit PatternSet(std::span<const std::string> patterns);
  ~PatternSet();

  /// The first match of one pattern that begins at `from` or later.
  std::optional<Match> find(size_t pattern, std::string_view text, size_t from = 0) const;

  /// Rules out most patterns in one pass, by the literal words that each of them needs. One for each thread.
  class Filter {
   public:
    explicit Filter(const PatternSet& set);
    ~Filter();
    /// The patterns that may match, in ascending order. Valid until the next call.
    std::span<const int> candidates(std::string_view text);

   private:
    class Frequent;

    const PatternSet& set_;
    std::unique_ptr<Frequent> frequent_;
    std::vector<int> words_;
    std::vector<uint64_t> seen_in_;  // for each word, the last call that found it
    uint64_t call_ = 0;
    std::unordered_map<uint64_t, std::vector<int>> remembered_;  // by a hash of the words found
  };

 private:
  struct Tables;
  std::unique_ptr<Tables> tables_;
};

/// The first match of one such pattern, which is compiled on its first use. Throws as PatternSet does.
std::optional<Match> first_match(const std::string& pattern, std::string_view text);

/// Whether one such pattern occurs in `text`. It is compiled in the same way.
bool occurs(const std::string& pattern, std::string_view text);

}  // namespace wg::builds::logs
