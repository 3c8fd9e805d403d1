// Runs statements on given values of eight registers.
#pragma once

#include <gtest/gtest.h>

#include "engine/rig.h"

namespace wg::engine {

using EightWords = std::array<uint32_t, 8>;

/// Gives each thread one of `inputs` in %r0 to %r7, and returns those registers after the statements.
inline std::vector<EightWords> registers_after(const std::string& statements, const std::vector<EightWords>& inputs) {
  Rig rig;
  const std::string all = "{%r0, %r1, %r2, %r3, %r4, %r5, %r6, %r7}";
  rig.load_body("mad.wide.u32 %a, %t, 32, %a; ld.global.v8.b32 " + all + ", [%a];" + statements +
                "st.global.v8.b32 [%a], " + all + ";");
  const uint64_t address = rig.upload(inputs);
  EXPECT_EQ(rig.run({address}, {.block = {static_cast<uint32_t>(inputs.size())}}), Outcome::kSuccess) << statements;
  return rig.download<EightWords>(address);
}

}  // namespace wg::engine
