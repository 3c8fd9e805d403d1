// Where warpgrind keeps files between runs.
#pragma once

#include <string>
#include <string_view>

namespace wg {

/// The path of `name` in warpgrind's cache folder. Empty if the user has no home.
std::string cache_path(std::string_view name);

/// The same in the folder for what cannot be made again, such as a history.
std::string state_path(std::string_view name);

/// Makes the folder and its parents, private to the user. A failure shows when the folder is used.
void make_folders(const std::string& path);

}  // namespace wg
