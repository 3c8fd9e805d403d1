#include "preload/compilers/child_tools.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <ranges>
#include <string>
#include <vector>

#include "binary/elf.h"
#include "binary/mapped_file.h"
#include "device/code/embedded_sources.h"
#include "device/code/image_parts.h"
#include "device/code/images.h"
#include "report/process.h"
#include "support/error.h"
#include "support/file_descriptor.h"

namespace wg::preload::compilers {
namespace {

using ToolWords = std::vector<std::string>;

/// Set for the children of an nvcc whose results the program keeps as part of a build, and which must stay as they are.
constexpr const char* kIsBuilding = "WARPGRIND_IN_NVCC_BUILD";

bool is_tool(std::string_view name) { return program_invocation_short_name == name; }

/// Without the program's name, and with each `--option=value` as two words.
ToolWords own_arguments() {
  ToolWords words;
  const ToolWords command = report::own_witness().command;
  for (const std::string& word : command | std::views::drop(1)) {
    const size_t equals = word.starts_with('-') ? word.find('=') : std::string::npos;
    words.push_back(word.substr(0, equals));
    if (equals != std::string::npos) words.push_back(word.substr(equals + 1));
  }
  return words;
}

bool has_any(const ToolWords& words, std::initializer_list<std::string_view> options) {
  return std::ranges::find_first_of(words, options) != words.end();
}

/// Adds the PTX in the file, if it is PTX or a cubin that has some.
void add_input(device::Code& code, const std::string& path) try {
  const binary::MappedFile file(path);
  const std::string_view text = device::text_of(file.bytes());
  if (binary::Elf::is_elf(file.bytes())) return code.add_image(text.data(), text.size());
  if (text.find(".target") == std::string_view::npos) return;
  device::embed_temporary_sources(code.ptx.emplace_back(text));
} catch (const InputError&) {
  return;  // the value of an option
}

}  // namespace

void ask_nvcc_for_lines() {
  if (!is_tool("nvcc")) return;
  const ToolWords words = own_arguments();
  if (!has_any(words, {"-cubin", "--cubin", "-fatbin", "--fatbin", "-ptx", "--ptx"})) {
    setenv(kIsBuilding, "1", 1);
  } else if (!has_any(words, {"-lineinfo", "--generate-line-info", "-G", "--device-debug"})) {
    const char* flags = std::getenv("NVCC_APPEND_FLAGS");
    setenv("NVCC_APPEND_FLAGS", (std::string(flags != nullptr ? flags : "") + " -lineinfo").c_str(), 1);
  }
}

void carry_ptx_into_output() try {
  if (!(is_tool("ptxas") || is_tool("nvlink")) || std::getenv(kIsBuilding) != nullptr) return;
  const ToolWords words = own_arguments();
  device::Code code;
  std::string output = is_tool("ptxas") ? "elf.o" : "";
  for (auto word = words.begin(); word != words.end(); ++word) {
    if ((*word == "-o" || *word == "--output-file") && word + 1 != words.end()) {
      output = *++word;
    } else if (!word->starts_with('-')) {
      add_input(code, *word);
    }
  }
  if (code.ptx.empty()) return;
  const binary::MappedFile cubin(output);
  if (!binary::Elf::is_elf(cubin.bytes())) return;
  const FileDescriptor file(open(output.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (file && !write_all(file.get(), device::carried_tail(cubin.bytes(), code)))
    std::filesystem::resize_file(output, cubin.bytes().size());
} catch (const std::exception&) {
  return;  // the cubin stays as the tool left it, and is refused if it is loaded
}

}  // namespace wg::preload::compilers
