// Answers the command's questions while the program is stopped.
#pragma once

#include <memory>

#include "debugger/live/view.h"
#include "debugger/time/debuggee.h"

namespace wg::debugger {

class Inspector {
 public:
  /// `recording` is null outside a launch.
  Inspector(Debuggee& debuggee, Recording* recording, const Halt& halt);

  /// Throws InputError.
  Reply answer(const Request& request);

 private:
  const Threads& threads() const;
  std::unique_ptr<View> view_for(const Request& request) const;
  Region region_of(const Value& value, const View& view) const;

  Reply backtrace(const Request& request) const;
  Reply evaluate(const Request& request);
  Reply children(const Request& request) const;
  Reply lanes(const Request& request) const;
  Reply examine(const Request& request) const;
  Reply variables(const Request& request) const;
  Reply instructions(const Request& request) const;
  Reply who_wrote(const Request& request) const;
  Reply watch(const Request& request);
  Reply focus(const Request& request) const;

  Debuggee& debuggee_;
  Recording* recording_;
  const Halt& halt_;
  Surroundings around_;
};

}  // namespace wg::debugger
