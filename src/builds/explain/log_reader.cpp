#include "builds/explain/log_reader.h"

#include "builds/explain/layout.h"
#include "builds/explain/lines.h"
#include "builds/explain/scanner.h"

namespace wg::builds::logs {

Digest read_log_in_chunks(ByteSource next_chunk) {
  Scanner scanner(rule_book());
  Unwrapper unwrapper([&](uint64_t number, std::string_view line) { scanner.add(number, line); });
  LineSplitter splitter([&](uint64_t number, std::string_view line) { unwrapper.add(number, line); });
  decode_text([&] { return splitter.is_binary() ? std::string_view() : next_chunk(); },
              [&](std::string_view text) { splitter.feed(text); });
  splitter.finish();
  unwrapper.finish();
  Digest digest = scanner.finish();
  digest.is_binary = splitter.is_binary();
  return digest;
}

Digest read_log(std::string_view log) {
  const auto next_chunk = [&] {
    const std::string_view chunk = log.substr(0, kChunkBytes);
    log.remove_prefix(chunk.size());
    return chunk;
  };
  return read_log_in_chunks(next_chunk);
}

}  // namespace wg::builds::logs
