// Files in memory, which processes share.
//
// Each is a memfd, so it has no name in any folder, and goes when the last process that uses it does. Another process
// opens it through /proc/PID/fd, which the system allows only to the same user.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "support/file_descriptor.h"

namespace wg::device {

/// An empty file in memory, which only its user can open. Throws Unsupported.
FileDescriptor new_memory_file(const std::string& name);
/// What a process has open under that number. None unless it is still a file that was made with that name.
FileDescriptor open_memory_file(int process, int number, std::string_view name);
/// The same, under whichever number.
FileDescriptor find_memory_file(int process, std::string_view name);

uint64_t size_of_file(int file);
/// Gives the memory of some pages back to the system. What they held must not be read again.
void discard_pages(int file, uint64_t offset, uint64_t bytes);
/// Throws Unsupported.
void resize_file(int file, uint64_t bytes);
/// Maps whole pages of the file. Throws Unsupported.
std::shared_ptr<uint8_t> map_file(int file, uint64_t offset, uint64_t bytes);
/// The same in place of the pages at `start`, whose owner goes on to own the mapping.
void map_file_over(uint8_t* start, int file, uint64_t offset, uint64_t bytes);

}  // namespace wg::device
