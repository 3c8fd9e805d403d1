#include <gtest/gtest.h>

#include "builds/machine/files.h"
#include "builds/machine/resources.h"
#include "builds/machine/subprocess.h"
#include "support/text_file.h"
#include "support/user_folders.h"

namespace wg::builds {
namespace {

class StagedMachine : public testing::Test {
 protected:
  StagedMachine() { put("/proc/meminfo", "MemTotal:  67108864 kB\nMemFree: 1 kB\nMemAvailable:  33554432 kB\n"); }

  void put(const std::string& path, const std::string& text) {
    make_folders(folder_of(root_.path() + path));
    write_text_file(root_.path() + path, text);
  }
  void put(const std::string& path, uint64_t number) { put(path, std::to_string(number) + "\n"); }
  Resources resources() const { return Resources(root_.path()); }

 private:
  ScratchFolder root_;
};

TEST_F(StagedMachine, WithoutALimitTheMachineCounts) {
  put("/proc/self/cgroup", "4:memory:/\n0::/\n");
  put("/sys/fs/cgroup/memory.max", "max\n");
  put("/sys/fs/cgroup/memory/memory.limit_in_bytes", 9223372036854771712U);
  EXPECT_EQ(resources().memory().available, 32 * kGiB);
  EXPECT_FALSE(resources().memory().from_cgroup);
}

TEST_F(StagedMachine, AnAncestorsLimitHoldsAndItsPageCacheIsFree) {
  put("/proc/self/cgroup", "0::/slurm/job/step\n");
  put("/sys/fs/cgroup/slurm/job/step/memory.max", 16 * kGiB);
  put("/sys/fs/cgroup/slurm/job/memory.max", 8 * kGiB);
  put("/sys/fs/cgroup/slurm/job/memory.current", 7 * kGiB);
  put("/sys/fs/cgroup/slurm/job/memory.stat", "anon 1\ninactive_file 4294967296\nactive_file 1073741824\n");
  put("/sys/fs/cgroup/slurm/cpu.max", "50000 100000\n");
  EXPECT_EQ(resources().memory().total, 8 * kGiB);
  EXPECT_EQ(resources().memory().available, 6 * kGiB);
  EXPECT_EQ(resources().cores(), 1);
}

TEST_F(StagedMachine, AVersion1ContainerSeesItsOwnGroupAtTheTop) {
  put("/proc/self/cgroup", "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n");
  put("/sys/fs/cgroup/memory/memory.limit_in_bytes", 4 * kGiB);
  put("/sys/fs/cgroup/memory/memory.usage_in_bytes", 2 * kGiB);
  put("/sys/fs/cgroup/memory/memory.stat", "inactive_file 5\ntotal_inactive_file 1073741824\n");
  put("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", 100000);
  put("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", 100000);
  EXPECT_EQ(resources().memory().available, 3 * kGiB);
  EXPECT_EQ(resources().cores(), 1);
}

TEST(Words, Sizes) {
  for (const char* text : {"1.5G", "1.5 GiB", "1536mb", "1610612736"}) EXPECT_EQ(parse_size(text), 1536 * kMiB) << text;
  for (const char* text : {"", "G", "-1G", "1X", "1GG", "nan", "inf", "9999999999T"})
    EXPECT_FALSE(parse_size(text)) << text;
}

TEST(Words, Quotes) { EXPECT_EQ(split_quoted("-I\"a b\" '\\x'\r\nc\\ d \"\""), (Words{"-Ia b", "\\x", "c d", ""})); }

TEST(Files, PathsThatDoNotExistLoseTheirDots) { EXPECT_EQ(full_path("../x/./y.cu", "/no/such"), "/no/x/y.cu"); }

TEST(Question, AToolThatHangsIsGivenUp) { EXPECT_TRUE(Question(Words{"sleep", "100"}).answer(0.05).timed_out); }

}  // namespace
}  // namespace wg::builds
