// Which edits a binary lacks, by its records.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "builds/machine/words.h"
#include "builds/provenance/record.h"

namespace wg::builds {

/// Reads each file once, however many records name it.
class EditCheck {
 public:
  /// A file that has gone is no edit: pip builds in a copy of the tree, and removes it.
  bool is_edited(const RecordedFile& file);

 private:
  std::unordered_map<std::string, std::optional<SummedFile>> files_;
};

/// A file that was edited in vain, because another of its name is the one that the build compiles.
struct ShadowedSource {
  std::string edited, compiled;
};

struct MissingEdits {
  std::unordered_set<std::string> recorded;  // the files that the binary has a checksum of
  Words changed;                             // those of them that differ now
  std::vector<ShadowedSource> shadowed;
  std::string rebuild;  // the command that puts the edits in; empty if there are none, or it is not known
};

/// Looks for shadowed sources below `folder`. Finds nothing in a binary that has no records, or cannot be read.
MissingEdits missing_edits(const std::string& binary, const std::string& folder);

}  // namespace wg::builds
