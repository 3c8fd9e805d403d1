#include "memory/address_space.h"

#include <gtest/gtest.h>

#include <sys/mman.h>

#include <array>
#include <optional>
#include <vector>

#include "memory/storage.h"

namespace wg::memory {
namespace {

constexpr uint64_t kGiB = uint64_t{1} << 30;

TEST(AddressSpace, AWildIndexStillNamesItsAllocation) {
  AddressSpace space;
  Allocation& first = space.allocate(Kind::kDevice, 100, 0, {});
  Allocation& second = space.allocate(Kind::kDevice, 100, 1, {});
  EXPECT_EQ(first.base % 256, 0);
  EXPECT_EQ(space.find(first.base + 15 * kGiB), &first);
  EXPECT_EQ(space.find(second.base - 12 * kGiB), &second);
  EXPECT_EQ(second.writers, 2);
  EXPECT_EQ(space.find(0), nullptr);
  EXPECT_EQ(space.find(~Address{0}), nullptr);
}

TEST(AddressSpace, AllocationsOfEverySizeLieInsideTheirSlots) {
  AddressSpace space;
  for (int round = 0; round < 20'000; ++round) {
    const uint64_t size = uint64_t{1} << (round % 35);
    Allocation& made = space.allocate(round % 3 == 0 ? Kind::kHeap : Kind::kDevice, size, 0, {});
    ASSERT_EQ(made.base % 256, 0);
    ASSERT_EQ(space.find(made.base - 1), &made);
    ASSERT_EQ(space.find(made.base + size), &made);
    ASSERT_EQ(made.storage[size - 1], kUnwrittenByte);
    space.release(made, {});
  }
}

TEST(AddressSpace, AFreedAddressIsNotReusedAtOnce) {
  AddressSpace space;
  Allocation& stale = space.allocate(Kind::kDevice, 64, 0, {});
  space.release(stale, {.call = "cudaFree"});
  for (int round = 0; round < 10'000; ++round) space.release(space.allocate(Kind::kDevice, 64, 0, {}), {});
  ASSERT_EQ(space.find(stale.base), &stale);
  EXPECT_FALSE(stale.live);
  EXPECT_EQ(stale.freed.call, "cudaFree");
}

TEST(AddressSpace, OnlyEarlierHoldsKeepStorage) {
  AddressSpace space;
  Allocation& made = space.allocate(Kind::kDevice, 64, 0, {});
  std::optional<AddressSpace::Hold> earlier(std::in_place, space);
  space.release(made, {});
  const AddressSpace::Hold later(space);
  EXPECT_NE(made.storage, nullptr);
  earlier.reset();
  EXPECT_EQ(made.storage, nullptr);
}

TEST(AddressSpace, TheEngineSeesPinnedMemoryWhileTheProgramCannot) {
  AddressSpace space;
  Allocation& pinned = space.allocate(Kind::kPinned, 5000, 0, {});
  ASSERT_TRUE(pinned.protectable());
  auto* view = reinterpret_cast<uint8_t*>(pinned.base);
  view[4999] = 7;
  ASSERT_EQ(mprotect(view, 5000, PROT_NONE), 0);
  EXPECT_EQ(pinned.storage[4999], 7);
}

TEST(AddressSpace, ManagedAllocationsMayOutnumberMappings) {
  AddressSpace space;
  for (int round = 0; round < 70'000; ++round) {
    Allocation& managed = space.allocate(Kind::kManaged, 8, 0, {});
    ASSERT_EQ(space.find(managed.base + 8), &managed);
    if (round % 1000 != 0) continue;
    managed.storage[3] = 5;
    ASSERT_EQ(reinterpret_cast<uint8_t*>(managed.base)[3], 5);
  }
}

TEST(AddressSpace, RegisteredRangesMayTouchButNotOverlap) {
  AddressSpace space;
  std::array<uint8_t, 300> bytes{};
  Allocation* low = space.adopt(bytes.data(), 100, 0, {});
  ASSERT_NE(low, nullptr);
  EXPECT_EQ(space.adopt(&bytes[99], 10, 0, {}), nullptr);
  Allocation* high = space.adopt(&bytes[100], 10, 0, {});
  EXPECT_EQ(space.find(low->base + 100), high);
  space.release(*low, {});
  Allocation* again = space.adopt(&bytes[50], 50, 0, {});
  EXPECT_EQ(space.find(reinterpret_cast<Address>(&bytes[60])), again);
}

TEST(AddressSpace, MappingsNeedAReservationAndMayShareStorage) {
  AddressSpace space;
  constexpr uint64_t kStep = 2 << 20;
  const Address start = space.reserve(2 * kStep, kStep);
  const std::shared_ptr<uint8_t> storage = zeroed_storage(kStep);
  Allocation* low = space.map(start, kStep, storage, 0, {});
  Allocation* high = space.map(start + kStep, kStep, storage, 0, {});
  ASSERT_TRUE(low != nullptr && high != nullptr);
  EXPECT_EQ(low->storage, high->storage);
  EXPECT_EQ(space.map(start, kStep, storage, 0, {}), nullptr);
  EXPECT_EQ(space.map(start + 2 * kStep, kStep, storage, 0, {}), nullptr);
  EXPECT_EQ(space.reserve(kStep, kStep, start + 2 * kStep), start + 2 * kStep);
  EXPECT_FALSE(space.unreserve(start, 2 * kStep));
  space.for_each_live([&](Allocation& each) { space.release(each, {}); });
  EXPECT_TRUE(space.unreserve(start, 2 * kStep));
}

}  // namespace
}  // namespace wg::memory
