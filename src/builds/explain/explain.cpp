#include "builds/explain/explain.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "builds/explain/log_reader.h"
#include "builds/explain/verdict.h"
#include "support/error.h"

namespace wg::builds {

Explanation explain(std::string_view log) { return logs::judge(logs::rule_book(), logs::read_log(log)).explanation; }

Explanation explain_stream(int fd) {
  std::string buffer(logs::kChunkBytes, '\0');
  bool ended = false;  // a terminal gives its end of input only once
  const auto next_chunk = [&] {
    size_t filled = 0;
    while (!ended && filled < buffer.size()) {
      const ssize_t count = read(fd, buffer.data() + filled, buffer.size() - filled);
      if (count < 0 && errno != EINTR) throw InputError(std::string("cannot read the log: ") + std::strerror(errno));
      ended = count == 0;
      if (count > 0) filled += static_cast<size_t>(count);
    }
    return std::string_view(buffer).substr(0, filled);
  };
  return logs::judge(logs::rule_book(), logs::read_log_in_chunks(next_chunk)).explanation;
}

}  // namespace wg::builds
