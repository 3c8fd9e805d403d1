// Which pieces of which pages an access touches, for tile_page.h. A kernel repeats a few patterns at many pages, so
// the answers are kept.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "check/race/tile_page.h"

namespace wg::check {

class TileLayouts {
 public:
  struct Layout {
    struct Part {
      uint32_t page;  // counted from the first lane's, and modulo 2^32
      TilePage::Pieces pieces;
    };

    Spans::Offsets steps{};  // from the start of the first lane's page
    LaneMask lanes = 0;
    uint32_t bytes = 0;
    bool writes = false;
    std::vector<Part> parts;  // none if it does not touch whole pieces
    /// The caller's: Record::pattern for such an access, once that is known.
    std::optional<uint32_t> pattern;
  };

  /// `access.bytes` is a multiple of a piece.
  Layout& find(const engine::Access& access, LaneMask lanes);

 private:
  std::vector<std::unique_ptr<Layout>> layouts_;
};

}  // namespace wg::check
