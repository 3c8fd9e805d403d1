// Declarations, bodies, linking and the messages for malformed text.
#include "ptx/unit.h"

#include <gtest/gtest.h>

#include "ptx/declaration.h"
#include "ptx/linker.h"
#include "support/error.h"

namespace wg::ptx {
namespace {

using Kind = Operand::Kind;
using Bytes = std::vector<uint8_t>;

/// What follows it starts on line 2.
const std::string kHeader = ".version 8.8 .target sm_90a .address_size 64\n";

/// Every symbol lies at 0x1200.
Bytes initial_bytes(const Variable& variable) {
  Bytes bytes(variable.size);
  evaluate_initializer(variable, bytes, [](std::string_view) { return 0x1200; });
  return bytes;
}

Bytes initial_bytes(const std::string& declaration) {
  return initial_bytes(Unit(kHeader + declaration).variables().at(0));
}

struct Parsed {
  explicit Parsed(const std::string& statements)
      : unit(kHeader + ".entry k(.param .u64 p) {" + statements + "}"), body(parse_body(unit.functions().at(0))) {}

  const Operand& operand(size_t statement, size_t index) const {
    return body.statements.at(statement).operands.at(index);
  }

  Unit unit;
  Body body;
};

TEST(Declarations, GiveSpaceSizeAlignmentAndLinkage) {
  const Unit unit(kHeader + R"(
    .visible .global .align 32 .u16 grid[3][2 + 3], single;
    .weak .const .v4 .f32 quad;
    .extern .shared .align 16 .b8 dynamic[];
    .global .attribute(.managed) .s64 counts[] = {1, (2), 3};)");
  const auto& variables = unit.variables();
  ASSERT_EQ(variables.size(), 5U);
  const auto facts = [&](size_t i) {
    return std::tuple(variables[i].name, variables[i].space, variables[i].size, variables[i].alignment);
  };
  EXPECT_EQ(facts(0), std::tuple("grid", Space::kGlobal, 30U, 32U));
  EXPECT_EQ(facts(1), std::tuple("single", Space::kGlobal, 2U, 32U));
  EXPECT_EQ(facts(2), std::tuple("quad", Space::kConst, 16U, 16U));
  EXPECT_EQ(facts(3), std::tuple("dynamic", Space::kShared, 0U, 16U));
  EXPECT_EQ(facts(4), std::tuple("counts", Space::kGlobal, 24U, 8U));
  EXPECT_TRUE(variables[1].exported && !variables[1].weak);
  EXPECT_TRUE(variables[2].exported && variables[2].weak);
  EXPECT_TRUE(variables[3].external);
  EXPECT_TRUE(variables[4].managed && !variables[4].exported);
}

TEST(Declarations, AFunctionHasResultsParametersAndLimits) {
  const Unit unit(
      ".version 8.0\n.target sm_80, debug\n"
      R"(
    .extern .func (.param .b32 status) print(.param .b64 format);
    .visible .entry k(.param .u64 .ptr .global .align 128 data, .param .align 16 .b8 pack[48])
    .maxntid 128, 2 .minnctapersm 3 .maxnreg 40 .explicitcluster .reqnctapercluster 2, 1, 4
    { // }
      .pragma "}"; /* } */ { ret; } })");
  EXPECT_EQ(unit.target(), Arch{80});
  EXPECT_TRUE(unit.debug());
  ASSERT_EQ(unit.functions().size(), 2U);
  const Function &print = unit.functions()[0], &kernel = unit.functions()[1];
  EXPECT_TRUE(!print.body && !print.kernel && print.results.size() == 1);
  EXPECT_TRUE(kernel.kernel && kernel.exported && kernel.explicit_cluster);
  EXPECT_EQ(kernel.parameters.at(0).alignment, 8U);
  EXPECT_EQ(kernel.parameters.at(1).size, 48U);
  EXPECT_EQ(kernel.max_threads->volume(), 256U);
  EXPECT_EQ(kernel.required_cluster->z, 4U);
  EXPECT_EQ(kernel.min_blocks_per_sm, 3U);
  EXPECT_EQ(kernel.max_registers, 40U);
  EXPECT_EQ(parse_body(kernel).statements.at(0).line, 8U);
}

TEST(Initializers, FillFromTheFrontAndLeaveZeros) {
  EXPECT_EQ(initial_bytes(".global .s16 x = -2;"), (Bytes{0xfe, 0xff}));
  EXPECT_EQ(initial_bytes(".global .u8 x[4] = {1, 2};"), (Bytes{1, 2, 0, 0}));
  EXPECT_EQ(initial_bytes(".global .u8 x[][3] = {{1}, {2, 3}};"), (Bytes{1, 0, 0, 2, 3, 0}));
  EXPECT_EQ(initial_bytes(".global .v2 .u8 x[2] = {{1, 2}, {3, 4}};"), (Bytes{1, 2, 3, 4}));
  EXPECT_EQ(initial_bytes(".global .f32 x = 1.0;"), (Bytes{0, 0, 0x80, 0x3f}));
  EXPECT_EQ(initial_bytes(".global .u8 x[] = {1, /* one, two; */ WARP_SZ // three, four\n};"), (Bytes{1, 32}));
}

TEST(Initializers, TakeAddressesWholeOrByTheByte) {
  EXPECT_EQ(initial_bytes(".global .u64 x = generic(y) + 4;"), (Bytes{4, 0x12, 0, 0, 0, 0, 0, 0}));
  EXPECT_EQ(initial_bytes(".global .u8 x[] = {0xFF(y + 7), 0xFF00(generic(y)), 0xFF00(0x3456)};"),
            (Bytes{7, 0x12, 0x34}));
}

TEST(Bodies, OperandsKeepTheirForms) {
  const Parsed parsed(R"(
    .reg .b32 %r<4>; .reg .pred %p<2>; .reg .v2 .b32 pair;
    @!%p1 ld.global.L1::evict_last.v2.b32 {%r1, _}, [table+-8];
    setp.lt.and.s32 %p0|%p1, %tid.x, -1, !%p1;
    mov.b64 pair, {pair.y, %r3.h1};
    call (%r0), f, (p, 2.5);)");
  const Statement& load = parsed.body.statements.at(0);
  EXPECT_EQ(load.text, "ld.global.L1::evict_last.v2.b32");
  EXPECT_EQ(load.opcode, "ld");
  EXPECT_TRUE(load.guard && load.guard_negated);
  EXPECT_EQ(parsed.operand(0, 0).items.at(1).kind, Kind::kSink);
  EXPECT_EQ(parsed.operand(0, 1).value, -8);
  EXPECT_EQ(parsed.operand(0, 1).items.at(0).name, "table");
  EXPECT_EQ(parsed.operand(1, 0).items.at(1).index, *load.guard);
  EXPECT_EQ(parsed.operand(1, 1).name, "%tid.x");
  EXPECT_EQ(parsed.operand(1, 2).value, -1);
  EXPECT_TRUE(parsed.operand(1, 3).negated);
  EXPECT_EQ(parsed.operand(2, 0).items.at(1).index, parsed.operand(2, 1).items.at(0).index);
  EXPECT_EQ(parsed.operand(2, 1).items.at(1).name, "h1");
  EXPECT_EQ(parsed.operand(3, 2).items.at(0).kind, Kind::kVariable);
  EXPECT_EQ(parsed.operand(3, 2).items.at(1).kind, Kind::kFloat64);
}

TEST(Bodies, AnInnerScopeHidesRegistersUntilItEnds) {
  const Parsed parsed(".reg .b32 %r<3>, %r1x<2>; use %r2; { .reg .b64 %r2; use %r2, %r1x1; } use %r2, %r3;");
  EXPECT_EQ(parsed.body.registers.at(parsed.operand(1, 0).index).type, Type::kB64);
  EXPECT_EQ(parsed.operand(1, 1).kind, Kind::kRegister);
  EXPECT_EQ(parsed.operand(2, 0).index, parsed.operand(0, 0).index);
  EXPECT_EQ(parsed.operand(2, 1).kind, Kind::kName);
}

TEST(Bodies, ALabelThatInlineAssemblyRepeatsBindsInItsOwnScope) {
  const Parsed parsed(R"(
    { WAIT: bra WAIT; bra DONE; }
    { bra WAIT; WAIT: bra DONE; DONE: }
    TABLE: .branchtargets DONE, TABLE;
    bra WAIT;
    DONE:)");
  const auto target = [&](size_t statement) {
    return parsed.body.labels.at(parsed.operand(statement, 0).index).statement;
  };
  EXPECT_EQ((std::vector{target(0), target(1), target(2), target(3)}), (std::vector{0U, 5U, 3U, 4U}));
  EXPECT_EQ(parsed.operand(4, 0).kind, Kind::kName);
  EXPECT_EQ(parsed.body.labels.at(3).targets, (std::vector{4U, 3U}));
}

TEST(Bodies, AnInlinedLocationLeadsBackThroughItsCallers) {
  const Parsed parsed(R"(
    .loc 1 10 3
    .loc 2 20 5, function_name $L__outer, inlined_at 1 10 3
    .loc 2 30 7, function_name $L__names+4, inlined_at 2 20 5
    first;
    .loc 1 0 0
    merged;
    .loc 1 11 3
    .loc 2 20 5, function_name $L__outer, inlined_at 1 11 3
    .loc 2 30 7, function_name $L__names+4, inlined_at 2 20 5
    second;)");
  const auto lines = [&](size_t statement) {
    std::vector<uint32_t> chain;
    for (uint32_t at = parsed.body.statements.at(statement).location; at != Location::kNone;
         at = parsed.body.locations.at(at).inlined_at)
      chain.push_back(parsed.body.locations.at(at).line);
    return chain;
  };
  EXPECT_EQ(lines(0), (std::vector{30U, 20U, 10U}));
  EXPECT_EQ(lines(1), lines(0));
  EXPECT_EQ(lines(2), (std::vector{30U, 20U, 11U}));
  EXPECT_EQ(parsed.body.locations.at(parsed.body.statements[0].location).function_offset, 4U);
}

TEST(Units, NameFilesAndDebugStrings) {
  const Unit unit(kHeader + R"(
    .file 1 "C:\\src\\caf\303\251.cu", 1700000000, 99
    .file 2 "/work" "k.cu"
    .section .debug_str { $L__a: .b8 102,111
    .b8 111,0
    $L__b: .b8 98,97,114,0 })");
  EXPECT_EQ(unit.file(1), "C:\\src\\café.cu");
  EXPECT_EQ(unit.file(2), "/work/k.cu");
  EXPECT_EQ(unit.file(3), "");
  EXPECT_EQ(unit.debug_string("$L__a", 0), "foo");
  EXPECT_EQ(unit.debug_string("$L__a", 4), "bar");
  EXPECT_EQ(unit.debug_string("$L__b", 1), "ar");
  EXPECT_EQ(unit.debug_string("$L__c", 0), "");
}

TEST(Units, AByteOrderMarkCarriageReturnsAndATrailingNulChangeNothing) {
  const Unit unit(std::string("\xef\xbb\xbf// saved on Windows\r\n.version 8.8\r\n.target sm_90\r\n.file 1 \"k.cu\"\r\n"
                              ".global .u8 x[] = {1,\r\n2};\r\n.entry k()\r\n{\r\n.loc 1 4 0\r\nret;\r\n}\r\n") +
                  '\0');
  EXPECT_EQ(unit.file(1), "k.cu");
  EXPECT_EQ(initial_bytes(unit.variables().at(0)), (Bytes{1, 2}));
  EXPECT_EQ(parse_body(unit.functions().at(0)).statements.at(0).line, 10U);
}

TEST(Linking, PrefersTheUnitsOwnThenStrongThenFirst) {
  const Linker linker(
      {kHeader + ".weak .func f() {} .weak .func g() {} .func own() {} .extern .global .u32 x; .extern .func absent();",
       kHeader + ".visible .func f() {} .weak .func g() {} .visible .func own() {} .visible .global .u32 x;"
                 ".global .u32 hidden; .extern .shared .b8 dynamic[]; .visible .func h(); .alias h, f;"});
  const Unit &first = *linker.units()[0], &second = *linker.units()[1];
  EXPECT_EQ(linker.find(first, "f")->unit, &second);
  EXPECT_EQ(linker.find(second, "g")->unit, &first);
  EXPECT_EQ(linker.find(first, "own")->unit, &first);
  EXPECT_EQ(linker.find(first, "x")->unit, &second);
  EXPECT_EQ(linker.find(first, "h")->function, linker.find("f")->function);
  EXPECT_EQ(linker.find(first, "absent"), nullptr);
  EXPECT_EQ(linker.find(first, "hidden"), nullptr);
  EXPECT_NE(linker.find("hidden"), nullptr);
  EXPECT_NE(linker.find(second, "dynamic"), nullptr);
}

std::string complaint_about(const std::string& text) {
  try {
    const Unit unit(text);
    for (const Function& function : unit.functions()) parse_body(function);
    for (const Variable& variable : unit.variables()) initial_bytes(variable);
  } catch (const InputError& error) {
    return error.what();
  }
  return "none";
}

TEST(Messages, SayWhatIsWrongAndWhere) {
  EXPECT_EQ(complaint_about(""), "PTX line 1: expected `.version` at the end of the text");
  EXPECT_EQ(complaint_about("\n__global__ void k() {}"), "PTX line 2: expected `.version` at `__global__`");
  EXPECT_EQ(complaint_about(".version 8.8"), "PTX line 1: expected `.target` at the end of the text");
  EXPECT_THROW(Unit(".version 8.8 .target sm_70 .address_size 32"), Unsupported);
  const std::initializer_list<std::pair<std::string, std::string>> cases = {
      {"int x;", "expected a directive at `int`"},
      {".global x;", "expected a type at `x`"},
      {".global .u33 x;", "an unknown word in a declaration at `.u33`"},
      {".global .align 3 .b8 x;", "an alignment must be a power of two at `.b8`"},
      {".global .b8 x[-1];", "a variable is too large at `;`"},
      {".global .b8 x[1.5];", "expected an integer at `]`"},
      {".global .b8 x[1 / 0];", "a division by zero at `]`"},
      {".global .b8 x[09];", "a malformed number at `09`"},
      {".global .b8 x[" + std::string(100, '(') + "1];", "an expression is nested too deeply at `(`"},
      {".global .b8 x[2] = {1, 2, 3};", "too many initial values at `}`"},
      {".global .b8 x[2][1] = {{1, 2}};", "too many initial values at `}`"},
      {".global .b8 x = 1 2;", "expected `;` at `2`"},
      {".global .b8 x", "expected `;` at the end of the text"},
      {".file 1 \"k.cu", "a string is never closed"},
      {".entry k() { ret;\n", "this brace is never closed at `{`"},
      {".entry k() { ret }", "expected a number at `}`"},
      {".entry k() { .frobnicate; }", "an unknown directive at `.frobnicate`"},
      {".entry k() { A: A: ret; }", "a label is defined twice at `ret`"},
      {".entry k() { .reg .b32 r; @r ret; }", "a guard must be a predicate register at `ret`"},
      {".entry k() { .reg .v2 .b32 v; mov.b32 v.z, 0; }", "no such element of a vector at `,`"},
      {".entry k() { ld.b32 _, []; }", "an empty address at `;`"},
      {".entry k() { mov.b32 {{{{{{1}}}}}}; }", "an operand is nested too deeply at `{`"},
      {".entry k() { T: .branchtargets A; }", "a branch table names an unknown label at the end of the text"},
  };
  for (const auto& [text, message] : cases)
    EXPECT_EQ(complaint_about(kHeader + text), "PTX line 2: " + message) << text;
}

}  // namespace
}  // namespace wg::ptx
