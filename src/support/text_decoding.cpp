#include "support/text_decoding.h"

#include <rapidjson/encodedstream.h>

#include <array>
#include <string>
#include <utility>

namespace wg {
namespace {

constexpr size_t kDecodedPieceBytes = size_t{256} << 10;

// NOLINTBEGIN(readability-identifier-naming): RapidJSON names the members of its streams.
struct ByteReader {
  using Ch = char;

  ByteSource next;
  std::string_view rest = next();
  std::array<char, 4> start{' ', ' ', ' ', ' '};  // padded, since a file may hold nothing but its mark
  bool ended = false;

  const char* Peek4() {
    rest.copy(start.data(), start.size());
    return start.data();
  }

  char Take() {
    if (rest.empty()) rest = next();
    ended = rest.empty();
    return ended ? '\0' : std::exchange(rest, rest.substr(1))[0];
  }
};

struct TextWriter {
  using Ch = char;

  std::string text;

  void Put(char byte) { text += byte; }
};
// NOLINTEND(readability-identifier-naming)

}  // namespace

void decode_text(ByteSource next_bytes, FunctionRef<void(std::string_view)> take) {
  ByteReader bytes{next_bytes};
  rapidjson::AutoUTFInputStream<unsigned, ByteReader> units(bytes);
  TextWriter out;
  if (units.GetType() == rapidjson::kUTF8 && !bytes.ended) {
    // There is nothing to convert. The stream has read one byte ahead.
    out.Put(static_cast<char>(units.Peek()));
    out.text += bytes.rest;
    for (std::string_view piece = out.text; !piece.empty(); piece = next_bytes()) take(piece);
    return;
  }
  while (!bytes.ended) {
    rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>::Transcode(units, out);
    if (out.text.size() < kDecodedPieceBytes && !bytes.ended) continue;
    take(out.text);
    out.text.clear();
  }
}

}  // namespace wg
