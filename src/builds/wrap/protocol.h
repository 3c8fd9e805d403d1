// What a wrapper and the supervisor of the build say to each other. A message is a list of strings, the first its verb.
//
//   wrapper                                               supervisor
//   compile OUTPUT COMPILER SIGNATURE TRAITS SOURCE...    go ORDER, once the compile is admitted
//                                                         yield, to stop the compile for now
//   targets FIT REQUESTED     (none of the command's own architectures runs on the GPU)
//   done OUTCOME STATUS CPU PEAK FOLDER COMMAND TEXT DEFERRED        accept, or later another go
//   enter FOLDER       (make or ninja is starting there)  accept, once its stale objects are dealt with
//   link OBJECT...                                        accept ORDER
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "builds/machine/words.h"
#include "builds/provenance/record.h"
#include "support/file_descriptor.h"

namespace wg::builds {

/// How one attempt at a compile ended.
enum class Outcome : uint8_t { kCompiled, kFailed, kOutOfMemory, kCrashed, kYielded, kInterrupted };

/// What the wrapper is to do to a compile or a link.
struct Order {
  Flavor flavor = Flavor::kPlain;
  int gpu = 0;                      // the capability that the result must run on
  std::string variant, command_id;  // for the record
  bool defer = false, record = false;
  bool alone = false;       // it is being tried again, with as little memory as it can
  bool is_partial = false;  // --only leaves some sources as they are

  std::string encode() const;
  static Order decode(const std::string& packed);
};

/// The FIT of "targets": PTX for the GPU was added, or the source does not compile for it.
constexpr std::string_view kAdded = "added", kRefused = "refused";

/// The letters of a compile's TRAITS.
constexpr char kDeviceCode = 'd', kDeviceDebug = 'G', kThroughCache = 'c', kRunsElsewhere = 's';

/// Each returns no descriptor on failure, with the cause in errno. `folder` may be of any length.
FileDescriptor listen_in(const std::string& folder);
FileDescriptor connect_in(const std::string& folder);

/// Returns false if the other side has gone.
bool send_message(int socket, const Words& message);
/// Waits for a whole message. Nothing if the other side has gone.
std::optional<Words> receive_message(int socket);

}  // namespace wg::builds
