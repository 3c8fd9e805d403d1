// What a thread knows to have happened before, in one launch.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <utility>

#include "check/order/actors.h"

namespace wg::check {

/// An immutable vector clock over blocks, actors and lanes. It is a Patricia tree over blocks whose versions share
/// structure, so a copy is free and a join costs only what differs: a lock that a million threads take in turn stays
/// linear.
class Clock {
 public:
  /// These lanes of the actor are known up to, but not including, `time`.
  struct Entry {
    Actor actor;
    engine::LaneMask lanes;
    uint32_t time;

    bool operator==(const Entry&) const = default;
  };

  /// The floor of a block that has ended. Unlike any other, it covers the agents too.
  static constexpr uint32_t kEnded = UINT32_MAX;

  Clock() = default;
  /// Knows `entries` of one block, and all its warps up to `floor`.
  Clock(uint64_t block, uint32_t floor, std::span<const Entry> entries);
  Clock(uint64_t block, uint32_t floor, std::initializer_list<Entry> entries)
      : Clock(block, floor, std::span(entries)) {}

  /// The lanes of the actor whose accesses at `time` are known.
  engine::LaneMask known(uint64_t block, Actor actor, uint32_t time) const {
    return root_ ? find_lanes(block, actor, time) : 0;
  }
  void join(const Clock& other) {
    if (other.root_ && other.root_ != root_) merge(other);
  }
  /// What this knows of the block `from`, as knowledge of the block `to`.
  Clock renamed(uint64_t from, uint64_t to) const;

  bool empty() const { return !root_; }
  /// Identity, not equality: it may be false for clocks that know the same.
  bool operator==(const Clock&) const = default;

 private:
  struct Node;

  /// Shares a node.
  class Tree {
   public:
    Tree() = default;
    /// Takes over the one reference that a new node has.
    explicit Tree(Node* node) : node_(node) {}
    Tree(const Tree& other) : node_(other.node_) {
      if (node_ != nullptr) retain(node_);
    }
    Tree(Tree&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
    Tree& operator=(Tree other) noexcept {
      std::swap(node_, other.node_);
      return *this;
    }
    ~Tree() {
      if (node_ != nullptr) release(node_);
    }

    const Node* get() const { return node_; }
    explicit operator bool() const { return node_ != nullptr; }
    bool operator==(const Tree&) const = default;

   private:
    static void retain(Node* node);
    static void release(Node* node);

    Node* node_ = nullptr;
  };

  /// The result of a merge: one of its two arguments, which costs no reference, or a tree that it has made.
  struct Merged;
  class Merger;

  const Node* find(uint64_t block) const;
  engine::LaneMask find_lanes(uint64_t block, Actor actor, uint32_t time) const;
  void merge(const Clock& other);

  Tree root_;
};

}  // namespace wg::check
