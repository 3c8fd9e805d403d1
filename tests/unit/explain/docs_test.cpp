#include <gtest/gtest.h>

#include "builds/explain/rules.h"
#include "support/text_file.h"

namespace wg::builds::logs {
namespace {

TEST(Manual, ListsEveryCause) {
  const std::string manual = read_text_file(WG_SOURCE_DIR "/docs/reference/explain.md");
  for (const CauseKind& cause : rule_book().causes)
    EXPECT_NE(manual.find("| `" + cause.id + "` |"), std::string::npos) << cause.id;
}

}  // namespace
}  // namespace wg::builds::logs
