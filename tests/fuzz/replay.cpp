// The test of a target in every other build. Its kept inputs are the seeds, and in `refused/` and `mended/` those that
// once made it fail.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "fuzz/target.h"
#include "support/error.h"

namespace wg::fuzz {
namespace {

/// Empty if it is accepted.
std::string refusal_of(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  try {
    try_input(text.str());
  } catch (const InputError& error) {
    return error.what();
  } catch (const Unsupported& error) {
    return error.what();
  }
  return "";
}

TEST(KeptInputs, AreAcceptedOrRefusedAsTheirFolderSays) {
  int accepted = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(std::filesystem::current_path())) {
    if (!file.is_regular_file()) continue;
    const std::string refusal = refusal_of(file);
    EXPECT_EQ(!refusal.empty(), file.path().parent_path().filename() == "refused") << file << ": " << refusal;
    accepted += refusal.empty() ? 1 : 0;
  }
  EXPECT_GT(accepted, 0);
}

}  // namespace
}  // namespace wg::fuzz
