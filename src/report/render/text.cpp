#include "report/render/text.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/dim3_text.h"
#include "support/function_name.h"
#include "support/printable.h"

namespace wg::report {
namespace {

constexpr size_t kWrapColumn = 100;
constexpr size_t kMostCallers = 6;
constexpr size_t kMostNameBytes = 72;

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// Template libraries make names of many kilobytes; the JSON report keeps them whole.
std::string brief_name(const std::string& function) {
  const std::string_view name = without_return_type(function);
  return name.size() <= kMostNameBytes ? std::string(name) : bare_function_name(function) + "(...)";
}

/// With long signatures cut short, so that what the message says of them stays in sight.
std::string brief_message(const std::string& message) {
  std::string text;
  size_t done = 0;
  for (size_t open = message.find('`'); open != std::string::npos; open = message.find('`', done)) {
    const size_t close = message.find('`', open + 1);
    if (close == std::string::npos) break;
    const std::string quoted = message.substr(open + 1, close - open - 1);
    const bool is_long_signature =
        quoted.size() > kMostNameBytes && quoted.ends_with(')') && !parameter_types(quoted).empty();
    text += fmt::format("{}`{}`", message.substr(done, open - done), is_long_signature ? brief_name(quoted) : quoted);
    done = close + 1;
  }
  return text + message.substr(done);
}

std::string launch_text(const LaunchShape& launch) {
  const std::string shared = launch.dynamic_shared != 0 ? fmt::format(", {}", launch.dynamic_shared) : "";
  return fmt::format("launch {} <<<{}, {}{}>>>", launch.number, extent_text(launch.grid), extent_text(launch.block),
                     shared);
}

std::string label_of(const Site& site) {
  if (!site.label.empty()) return site.label;
  if (site.thread) return fmt::format("{} by thread {}", site.role, position_text(site.thread->thread));
  return site.role;
}

/// Breaks printable `text` at spaces, but not in what may be copied: `code` and NAME='value'. Each later line starts
/// with `indent` spaces.
std::string wrapped(std::string_view text, size_t indent) {
  std::string lines;
  size_t column = indent, word_start = 0;
  char quote = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size()) {
      if (quote != 0 && text[at] == quote) {
        quote = 0;
      } else if (quote == 0 && (text[at] == '`' || text.substr(0, at + 1).ends_with("='"))) {
        quote = text[at];
      }
      if (text[at] != ' ' || quote != 0) continue;
    }
    const std::string_view word = text.substr(word_start, at - word_start);
    if (word_start != 0) {
      const bool fits = column + 1 + width_of(word) <= kWrapColumn;
      lines += fits ? " " : '\n' + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    lines += word;
    column += width_of(word);
    word_start = at + 1;
  }
  return lines;
}

size_t margin_for(const Finding& finding, Sources& sources) {
  int widest = 1;
  const auto widen = [&](const Stack& stack) {
    widest = std::max(widest, stack.empty() ? 0 : sources.lead(stack)->line);
  };
  for (const Site& site : finding.sites) widen(site.stack);
  if (finding.insertion) widen(finding.insertion->before);
  return std::to_string(widest).size();
}

/// Writes the body of one finding: a panel for each place in its story, then the explanations.
class Story {
 public:
  Story(const Finding& finding, Ink ink, Sources& sources, Palette palette)
      : finding_(finding),
        ink_(ink),
        sources_(sources),
        palette_(palette),
        margin_(margin_for(finding, sources)),
        excerpts_(sources, palette, margin_) {}

  std::string tell(std::string_view heading, const std::string& repeat, const std::string& process = "") {
    text_ =
        palette_(ink_, heading) +
        palette_(Ink::kStrong, ": " + printable(finding_.kind == Kind::kAssertion ? finding_.message
                                                                                  : brief_message(finding_.message))) +
        '\n';
    for (const std::vector<const Site*>& sites : panels()) panel(sites);
    if (finding_.sites.empty() && !finding_.kernel.empty()) remark("kernel", brief_name(finding_.kernel));
    if (!finding_.sites.empty()) text_ += excerpts_.row("|");
    if (!process.empty()) text_ += excerpts_.row("=", palette_(Ink::kStrong, "process: ") + printable(process));
    remark("why", finding_.why);
    for (const std::string& note : finding_.notes) remark("note", note);
    if (finding_.count > 1)
      remark("note", counted(finding_.count - 1, "more at the same lines is", "more at the same lines are") +
                         " folded into this report");
    help();
    if (!repeat.empty()) text_ += excerpts_.row("=", palette_(Ink::kStrong, "to repeat: ") + printable(repeat));
    drop_last_rule();
    return text_ + '\n';
  }

 private:
  const Frame* lead(const Site& site) const { return sources_.lead(site.stack); }

  bool has_source(const Site& site) const {
    return !site.stack.empty() && sources_.line(lead(site)->file, lead(site)->line) != nullptr;
  }

  /// Device sites in one file share an excerpt, so that both sides of a race are seen together.
  std::vector<std::vector<const Site*>> panels() const {
    const auto shareable = [&](const Site& site) { return is_device_site(site) && has_source(site); };
    std::vector<std::vector<const Site*>> groups;
    for (const Site& site : finding_.sites) {
      const auto group = std::ranges::find_if(groups, [&](const auto& sites) {
        return shareable(site) && shareable(*sites[0]) && lead(site)->file == lead(*sites[0])->file;
      });
      (group != groups.end() ? *group : groups.emplace_back()).push_back(&site);
    }
    return groups;
  }

  std::string place(const Frame& frame) const {
    std::string function = brief_name(frame.function);
    if (frame.line != 0) return short_place(frame, sources_) + (function.empty() ? "" : ", in " + function);
    if (frame.object.empty()) return function.empty() ? "device code" : function;
    return fmt::format("{}+{:#x}{}", base_name(frame.object), frame.offset, function.empty() ? "" : ", in " + function);
  }

  std::string library_place(Frame frame) const {
    frame.file = std::string(base_name(frame.file));
    return place(frame);
  }

  std::string title(const Site& site, bool first) const {
    const Frame& frame = *lead(site);
    std::string text = place(frame);
    if (frame.line != 0 && frame.column != 0)
      text.insert(short_place(frame, sources_).size(), fmt::format(":{}", frame.column));
    if (!first || !is_device_site(site)) return text;
    if (finding_.launch) text += ", " + launch_text(*finding_.launch);
    if (site.thread) text += ", block " + position_text(site.thread->block);
    return text;
  }

  void panel(const std::vector<const Site*>& sites) {
    const Site& head = *sites[0];
    const bool first = &head == finding_.sites.data();
    if (head.stack.empty()) return remark(head.role, label_of(head));
    if (!first) text_ += excerpts_.row("|");
    text_ += std::string(margin_, ' ') + palette_(Ink::kMargin, first ? "--> " : "::: ") +
             printable(title(head, first)) + '\n';
    if (has_source(head)) {
      std::vector<Mark> marks;
      for (const Site* site : sites) {
        const bool fault = site == finding_.sites.data();
        marks.push_back({lead(*site)->line, lead(*site)->column, label_of(*site), fault ? ink_ : Ink::kMargin});
      }
      text_ += excerpts_.marked(lead(head)->file, std::move(marks));
    } else if (!label_of(head).empty()) {
      text_ += excerpts_.row("|", palette_(first ? ink_ : Ink::kMargin, printable(label_of(head))));
    }
    std::vector<std::string> told;
    for (const Site* site : sites) {
      std::string calls = calls_around(*site, sites.size() > 1 ? fmt::format("line {} is ", lead(*site)->line) : "");
      if (std::ranges::count(told, calls) == 0) text_ += told.emplace_back(std::move(calls));
    }
  }

  /// The library function that the shown line calls, and the callers of the shown line.
  std::string calls_around(const Site& site, const std::string& subject) const {
    std::vector<std::string> lines;
    const Frame* shown = lead(site);
    // Which of a framework's own functions a Python line reaches says nothing that the line does not.
    const bool plain_python =
        shown != site.stack.data() && is_python(*shown) && !is_device_site(site) && sources_.is_library(shown[-1]);
    if (shown != site.stack.data() && !plain_python) lines.push_back(subject + "through " + library_place(shown[-1]));
    std::vector<const Frame*> callers;
    for (const Frame& frame : std::span(shown + 1, site.stack.data() + site.stack.size())) {
      // The outermost device frame is the kernel, which is worth naming even if it is a library's.
      if (!sources_.is_library(frame) || (is_device_site(site) && &frame == &site.stack.back()))
        callers.push_back(&frame);
    }
    const auto add = [&](const std::string& line) {
      lines.push_back((lines.empty() ? subject : std::string(subject.size(), ' ')) + line);
    };
    // A deep stack in a kernel ends in layers of templates, and the lines that tell are those nearest the kernel.
    const size_t excess = callers.size() - std::min<size_t>(callers.size(), kMostCallers);
    const size_t inner = is_device_site(site) ? excess : 0;
    if (inner != 0) add("called through " + counted(inner, "more function"));
    for (const Frame* frame : std::span(callers).subspan(inner, callers.size() - excess))
      add("called from " + (sources_.is_library(*frame) ? library_place(*frame) : place(*frame)));
    if (excess != inner) lines.push_back("and " + counted(excess, "more caller"));
    std::string text;
    for (const std::string& line : lines) text += excerpts_.row("|", printable(line));
    return text;
  }

  void remark(const std::string& name, const std::string& text) {
    if (text.empty()) return;
    const size_t indent = margin_ + name.size() + 5;
    text_ += excerpts_.row("=", palette_(Ink::kStrong, printable(name) + ": ") + wrapped(printable(text), indent));
  }

  void drop_last_rule() {
    const std::string rule = excerpts_.row("|");
    if (text_.ends_with('\n' + rule)) text_.resize(text_.size() - rule.size());
  }

  /// A new line must not split a statement, or part one from an `if` or a `for` that has no braces.
  int statement_start(const Frame& frame) const {
    constexpr int kLongestStatement = 8;
    int start = frame.line;
    for (int above = start - 1; above > 0 && frame.line - above < kLongestStatement && !is_python(frame); --above) {
      const std::string_view code = code_of(*sources_.line(frame.file, above));
      if (code.empty()) continue;
      if (code.ends_with(';') || code.ends_with('{') || code.ends_with('}') || code.ends_with(':') ||
          code.ends_with("*/") || (code.starts_with('#') && code.find("pragma") == std::string_view::npos))
        break;
      start = above;
    }
    return start;
  }

  void help() {
    if (finding_.help.empty()) return;
    drop_last_rule();
    constexpr std::string_view kHelp = "help: ";
    text_ += palette_(Ink::kFix, kHelp) + wrapped(printable(finding_.help), kHelp.size()) + '\n';
    const Frame* before = finding_.insertion ? sources_.lead(finding_.insertion->before) : nullptr;
    if (before == nullptr || sources_.line(before->file, before->line) == nullptr) return;
    text_ += excerpts_.inserted(before->file, statement_start(*before), finding_.insertion->code) + excerpts_.row("|");
  }

  const Finding& finding_;
  Ink ink_;
  Sources& sources_;
  Palette palette_;
  size_t margin_;
  Excerpts excerpts_;
  std::string text_;
};

}  // namespace

std::string short_place(const Frame& frame, const Sources& sources) {
  if (frame.line != 0) return fmt::format("{}:{}", sources.shown_path(frame.file), frame.line);
  return frame.function.empty() ? std::string(base_name(frame.object)) : brief_name(frame.function);
}

std::string process_text(const Witness& witness) {
  std::string text = witness.rank.empty() ? "" : "rank " + witness.rank;
  if (witness.pid == 0) return text;
  return fmt::format("{}{}pid {}: {}", text, text.empty() ? "" : ", ", witness.pid, shell_command(witness.command));
}

std::string TextRenderer::finding(const Reported& entry) const {
  const Finding& finding = entry.finding;
  const Ink ink = finding.severity == Severity::kError ? Ink::kError : Ink::kWarning;
  const std::string heading = fmt::format("{}[{}]", name_of(finding.severity), name_of(finding.kind));
  return Story(finding, ink, sources_, palette_)
      .tell(heading, entry.repeat, entry.witnesses.empty() ? "" : process_text(entry.witnesses.front()));
}

std::string TextRenderer::gap(const Gap& gap) const {
  Finding story{.message = gap.message, .help = gap.help};
  if (!gap.stack.empty()) story.sites.push_back({.stack = gap.stack});
  return Story(story, Ink::kWarning, sources_, palette_).tell("incomplete", "");
}

std::string TextRenderer::note(const std::string& text) const {
  constexpr std::string_view kNote = "warpgrind: note: ";
  return palette_(Ink::kStrong, kNote) + wrapped(printable(text), kNote.size()) + '\n';
}

}  // namespace wg::report
