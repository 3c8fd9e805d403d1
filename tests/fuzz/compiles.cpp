// Reads any text as what a build hands to warpgrind: a compiler's options, its list of headers, and a source.
#include "builds/compiler/invocation.h"
#include "builds/compiler/recording.h"
#include "builds/compiler/rewrite.h"
#include "builds/defer/instantiations.h"
#include "fuzz/target.h"

namespace wg::fuzz {
namespace {

using namespace builds;

void read_command(const char* compiler, std::string_view text) {
  Words words = split_quoted(text);
  // An option file must not be one of this machine's.
  for (std::string& word : words) std::ranges::replace(word, '/', '+');
  words.insert(words.begin(), compiler);
  const Invocation call = Invocation::parse(compiler, words);
  require(Invocation::parse(compiler, call.words()).words() == call.words(), "a command changes when it is read again");
  require(!(call.compiles() && call.sources().empty()), "a compile has no source");
  for (const Invocation& changed :
       {without_stripping(call), with_exported_symbols(call, true), with_one_thread(call)}) {
    require(changed.sources() == call.sources() && changed.elf_output() == call.elf_output() &&
                changed.links() == call.links(),
            "a changed command has other files");
  }
}

void read_headers(std::string_view text) {
  std::string rule = "a.o:";
  Words files = parse_dependencies(text);
  std::erase_if(files, [](const std::string& file) { return file.ends_with('\\'); });  // make cannot spell those
  for (const std::string& file : files) rule += ' ' + make_word(file);
  require(parse_dependencies(rule) == files, "the headers change when they are listed again");
}

void read_source(std::string_view text) {
  if (const auto source = split_source(text))
    require(source->body.size() <= text.size() && source->body_line <= text.size() + 1, "a body outgrows its source");
  if (const auto hollow = hollow_out(text, [](Linkage) { return "hollow();"; }))
    require(has_text(*hollow, "hollow();"), "a file that is put off defines nothing");
}

}  // namespace

void try_input(std::string_view input) {
  read_command("nvcc", input);
  read_command("g++", input);
  read_headers(input);
  read_source(input);
}

}  // namespace wg::fuzz
