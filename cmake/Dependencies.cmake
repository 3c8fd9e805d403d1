# The libraries. All are linked in, so that the product needs only the C library wherever it is copied, and cannot clash
# with other versions in a checked program. Install.cmake ships the notices of `used_packages`.
find_package(Threads REQUIRED)

# wg_need(VARIABLE FILE PACKAGE) finds a header's folder or an archive, or notes the Debian package that has it.
set(missing_packages)
set(used_packages libtomlplusplus-dev)
macro(wg_need variable file package)
  if(${file} MATCHES "[.]a$")
    find_library(${variable} ${file})
  else()
    find_path(${variable} ${file})
  endif()
  list(APPEND used_packages ${package})
  if(NOT ${variable})
    list(APPEND missing_packages ${package})
  endif()
endmacro()

wg_need(CLI11_INCLUDE_DIR CLI/CLI.hpp libcli11-dev)
wg_need(EIGEN_INCLUDE_DIR eigen3/Eigen/Core libeigen3-dev)
wg_need(FMT_INCLUDE_DIR fmt/format-inl.h libfmt-dev)
wg_need(JSON_INCLUDE_DIR nlohmann/json.hpp nlohmann-json3-dev)
wg_need(KISSFFT_INCLUDE_DIR kissfft/kissfft.hh libkissfft-dev)
wg_need(RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h rapidjson-dev)
wg_need(RE2_INCLUDE_DIR re2/filtered_re2.h libre2-dev)
wg_need(BZ2_ARCHIVE libbz2.a libbz2-dev)
wg_need(DEFLATE_ARCHIVE libdeflate.a libdeflate-dev)
wg_need(DW_ARCHIVE libdw.a libdw-dev)
wg_need(EDIT_ARCHIVE libedit.a libedit-dev)
wg_need(BSD_ARCHIVE libbsd.a libbsd-dev)
wg_need(MD_ARCHIVE libmd.a libmd-dev)
wg_need(TINFO_ARCHIVE libtinfo.a libncurses-dev)
wg_need(ELF_ARCHIVE libelf.a libelf-dev)
wg_need(LZ4_ARCHIVE liblz4.a liblz4-dev)
wg_need(LZMA_ARCHIVE liblzma.a liblzma-dev)
wg_need(MINIZIP_ARCHIVE libminizip.a libminizip-dev)
wg_need(RE2_ARCHIVE libre2.a libre2-dev)
wg_need(ZLIB_ARCHIVE libz.a zlib1g-dev)
wg_need(ZSTD_ARCHIVE libzstd.a libzstd-dev)
if(missing_packages)
  list(REMOVE_DUPLICATES missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "Some libraries that warpgrind is built from are missing. On Debian or Ubuntu, run this line and "
                      "try again; elsewhere, install their headers and static archives.\n"
                      "  sudo apt-get update && sudo apt-get install -y ${missing_packages}\n")
endif()

set(DW_ARCHIVES ${DW_ARCHIVE} ${ELF_ARCHIVE} ${ZLIB_ARCHIVE} ${ZSTD_ARCHIVE} ${LZMA_ARCHIVE} ${BZ2_ARCHIVE} ${CMAKE_DL_LIBS})

set(EDIT_ARCHIVES ${EDIT_ARCHIVE} ${TINFO_ARCHIVE} ${BSD_ARCHIVE} ${MD_ARCHIVE})

# RE2 has needed Abseil since June 2023.
set(RE2_ARCHIVES ${RE2_ARCHIVE})
file(STRINGS ${RE2_INCLUDE_DIR}/re2/re2.h uses_abseil REGEX "^#include \"absl/")
if(uses_abseil)
  cmake_path(GET RE2_ARCHIVE PARENT_PATH folder)
  file(GLOB abseil ${folder}/libabsl_*.a)
  list(APPEND RE2_ARCHIVES -Wl,--start-group ${abseil} -Wl,--end-group)
  list(APPEND used_packages libabsl-dev)
endif()

# toml++ is used header-only. Ubuntu 22.04 does not package it, so there it is downloaded.
find_path(TOML_INCLUDE_DIR toml++/toml.h)
if(NOT TOML_INCLUDE_DIR)
  include(FetchContent)
  FetchContent_Declare(tomlplusplus GIT_REPOSITORY https://github.com/marzer/tomlplusplus.git GIT_TAG v3.3.0
                       GIT_SHALLOW ON GIT_SUBMODULES "" SOURCE_SUBDIR include)
  FetchContent_MakeAvailable(tomlplusplus)
  set(TOML_INCLUDE_DIR ${tomlplusplus_SOURCE_DIR}/include)
  set(libtomlplusplus-dev_SOURCE ${tomlplusplus_SOURCE_DIR})
endif()
add_library(wg_toml INTERFACE)
target_include_directories(wg_toml SYSTEM INTERFACE ${TOML_INCLUDE_DIR})

# wg_unpacked(VARIABLE NAME) sets the variable, unless the user has, to the folder that scripts/setup unpacks NAME into.
function(wg_unpacked variable name)
  if(NOT IS_DIRECTORY "${${variable}}")
    execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/setup unpacked ${name} OUTPUT_VARIABLE folder
                    OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR "${name} could not be downloaded. See ${variable} in docs/internals/contributing.md.")
    endif()
    set(${variable} ${folder} CACHE PATH "The files of ${name}" FORCE)
  endif()
endfunction()

# Of Zydis, only the decoder is compiled.
wg_unpacked(ZYDIS_FOLDER zydis)
set(zydis_sources Decoder DecoderData Register SharedData)
list(TRANSFORM zydis_sources REPLACE ".+" "${ZYDIS_FOLDER}/src/\\0.c")
add_library(wg_zydis STATIC ${zydis_sources})
set_target_properties(wg_zydis PROPERTIES COMPILE_OPTIONS "-w;-ffunction-sections;-fdata-sections" C_VISIBILITY_PRESET hidden)
target_compile_definitions(wg_zydis PUBLIC ZYDIS_STATIC_BUILD ZYCORE_STATIC_BUILD ZYDIS_DISABLE_KNC)
target_include_directories(wg_zydis SYSTEM PUBLIC ${ZYDIS_FOLDER}/include ${ZYDIS_FOLDER}/dependencies/zycore/include
                           PRIVATE ${ZYDIS_FOLDER}/src)
set(zydis_SOURCE ${ZYDIS_FOLDER})
set(zycore_SOURCE ${ZYDIS_FOLDER}/dependencies/zycore)
list(APPEND used_packages zydis zycore)

wg_unpacked(LLVM_DEMANGLER_FOLDER llvm)
find_library(LLVM_DEMANGLER_ARCHIVE libLLVMDemangle.a PATHS ${LLVM_DEMANGLER_FOLDER} PATH_SUFFIXES lib lib64
             NO_DEFAULT_PATH NO_CACHE REQUIRED)
find_path(LLVM_DEMANGLER_INCLUDE_DIR llvm/Demangle/Demangle.h PATHS ${LLVM_DEMANGLER_FOLDER}/include
          NO_DEFAULT_PATH NO_CACHE REQUIRED)
set(llvm_SOURCE ${LLVM_DEMANGLER_FOLDER})
list(APPEND used_packages llvm)
