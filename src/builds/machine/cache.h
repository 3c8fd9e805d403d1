// What warpgrind keeps in the user's cache folder. All of it can be made again, or done without.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "builds/machine/words.h"
#include "support/function_ref.h"

namespace wg::builds {

/// The lines of a small log in the cache folder, the newest last.
Words read_cached_lines(std::string_view name);
/// Adds to what other processes have written meanwhile, and forgets the older half of a full log. Returns false if the
/// cache cannot be written.
bool add_cached_lines(std::string_view name, std::string_view lines);

/// Files that are slow to make, which any number of processes may ask for at once.
class FileCache {
 public:
  /// In the user's cache folder, or in TMPDIR if that cannot be written. Throws InputError if neither can.
  FileCache(std::string_view name, uint64_t most_bytes);

  std::string path_of(const std::string& entry) const { return folder_ + "/" + entry; }
  /// The entry's path. If it is missing, one process calls `make` for its contents while the others wait.
  std::string get(const std::string& entry, FunctionRef<std::string()> make) const;

 private:
  void evict_least_recently_used() const;

  std::string folder_;
  uint64_t most_bytes_;
};

}  // namespace wg::builds
