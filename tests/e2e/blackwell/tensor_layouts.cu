// Where Blackwell's tensor copies put each byte. The expected places come from the tables and the text of the manual.
//@ scenarios: swizzle_atoms packed_loads packed_loads_followed packed_stores four_rows wide_pixels replaced_fields
//@ scenarios: padded_column padded_store four_tall_rows unwritten_nibbles wide_halo_at_128 wide_map_plain_copy
//@ scenarios: refused_maps refused_on_hopper
//@ nvcc: -gencode=arch=compute_100a,code=compute_100a
//@ options: --arch sm_100a
//@ [refused_on_hopper] options: --arch sm_90a
//@ [refused_maps, refused_on_hopper] options: --check memory
//@ [wide_halo_at_128] incomplete: .im2col::w::128 with a halo
#include <algorithm>
#include <cstdint>
#include <vector>

#include "../runtime/scenarios.h"
#include "driver_call.h"

using Bytes = std::vector<uint8_t>;
constexpr int kTile = 16384, kUntouched = 0xee;

enum Mode { kLoad, kStore, kGather, kScatter, kWide, kWide128 };

struct Copy {
  Mode mode;
  int bytes;  // that the mbarrier expects
  int at[5];
  uint16_t halo, offset;
};

#define RUN(TEXT)                                                                                                  \
  asm volatile(TEXT ::"r"(tile), "l"(map), "r"(bar), "r"(copy.at[0]), "r"(copy.at[1]), "r"(copy.at[2]),            \
               "r"(copy.at[3]), "r"(copy.at[4]), "h"(copy.halo), "h"(copy.offset), "r"(copy.bytes) : "memory")
#define LOAD(FORM) "cp.async.bulk.tensor." FORM ".shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1, "
#define STORE(FORM) "cp.async.bulk.tensor." FORM ".global.shared::cta.bulk_group [%1, "

/// `image` is shared memory, before and after.
__global__ void move(const CUtensorMap* map, Copy copy, uint4* image) {
  __shared__ __align__(1024) uint4 shared[kTile / 16];
  __shared__ uint64_t full;
  const uint32_t tile = __cvta_generic_to_shared(shared), bar = __cvta_generic_to_shared(&full);
  for (int i = 0; i < kTile / 16; ++i) shared[i] = image[i];
  RUN("mbarrier.init.shared.b64 [%2], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [%2], %10;");
  RUN("cp.async.bulk.prefetch.tensor.2d.L2.global.tile::gather4 [%1, {%3, %4, %5, %6, %7}];");
  RUN("cp.async.bulk.prefetch.tensor.4d.L2.global.im2col::w::128 [%1, {%3, %4, %5, %6}], {%8, %9};");
  if (copy.mode == kLoad) RUN(LOAD("2d.cta_group::1") "{%3, %4}], [%2];");  //~ [padded_column] api-error: multiples of 128
  if (copy.mode == kStore) RUN(STORE("2d") "{%3, %4}], [%0];");  //~ [padded_store] api-error: stores padded 4-bit
  if (copy.mode == kGather) RUN(LOAD("2d.tile::gather4") "{%3, %4, %5, %6, %7}], [%2];");
  //~^ [four_tall_rows] api-error: one row high
  if (copy.mode == kScatter) RUN(STORE("2d.tile::scatter4") "{%3, %4, %5, %6, %7}], [%0];");
  if (copy.mode == kWide) RUN(LOAD("4d.im2col::w") "{%3, %4, %5, %6}], [%2], {%8, %9};");
  //~^ [wide_map_plain_copy] api-error: wide im2col mode
  if (copy.mode == kWide128) RUN(LOAD("4d.im2col::w::128") "{%3, %4, %5, %6}], [%2], {%8, %9};");
  RUN("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
  RUN("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%2], 0; @!p bra again; }");
  for (int i = 0; i < kTile / 16; ++i) image[i] = shared[i];
}

Bytes scrambled(size_t size) {
  Bytes bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = 1 + (i * 2654435761U >> 13) % 200;
  return bytes;
}

/// Rows of bytes on the device. Those from `written` on are left undefined.
struct Tensor {
  Tensor(cuuint64_t pitch, cuuint64_t rows, size_t written = SIZE_MAX)
      : pitch(pitch), rows(rows), host(scrambled(pitch * rows)) {
    OK(cudaMalloc(&data, host.size()));
    OK(cudaMalloc(&map, sizeof *map));
    OK(cudaMalloc(&image, kTile));
    OK(cudaMemcpy(data, host.data(), std::min(written, host.size()), kToDevice));
  }
  ~Tensor() { cudaFree(data), cudaFree(map), cudaFree(image); }

  CUresult tiled(int type, cuuint64_t width, cuuint32_t box_width, cuuint32_t box_rows, int swizzle, int skip = 0) {
    const cuuint64_t extents[] = {width, rows};
    const cuuint32_t box[] = {box_width, box_rows};
    return upload(DRIVER_CALL(cuTensorMapEncodeTiled)(&encoded, CUtensorMapDataType(type), 2, data + skip, extents, &pitch, box, kSteps,
                                         {}, CUtensorMapSwizzle(swizzle), {}, {}));
  }
  /// As images of 2 rows of 5 pixels. The bounding box starts one pixel before each row.
  CUresult wide(int mode, cuuint32_t pixels, int swizzle = CU_TENSOR_MAP_SWIZZLE_64B) {
    const cuuint64_t extents[] = {pitch, 5, 2, rows / 10}, strides[] = {pitch, 5 * pitch, 10 * pitch};
    const int corners[] = {0, 0};
    if (mode < 0)
      return upload(DRIVER_CALL(cuTensorMapEncodeIm2col)(&encoded, {}, 4, data, extents, strides, corners, corners, pitch, pixels,
                                            kSteps, {}, {}, {}, {}));
    return upload(DRIVER_CALL(cuTensorMapEncodeIm2colWide)(&encoded, {}, 4, data, extents, strides, -1, 0, pitch, pixels, kSteps, {},
                                              CUtensorMapIm2ColWideMode(mode), CUtensorMapSwizzle(swizzle), {}, {}));
  }
  CUresult upload(CUresult result) {
    if (result == CUDA_SUCCESS) OK(cudaMemcpy(map, &encoded, sizeof encoded, kToDevice));
    return result;
  }
  /// Returns the first bytes of shared memory after the copy.
  Bytes run(Copy copy, size_t wanted = kTile, Bytes shared = Bytes(kTile, kUntouched)) {
    OK(cudaMemcpy(image, shared.data(), kTile, kToDevice));
    move<<<1, 1>>>(map, copy, image);
    shared.resize(wanted);
    cudaMemcpy(shared.data(), image, wanted, kToHost);
    return shared;
  }
  Bytes contents() const {
    Bytes bytes(host.size());
    OK(cudaMemcpy(bytes.data(), data, bytes.size(), kToHost));
    return bytes;
  }

  static constexpr cuuint32_t kSteps[] = {1, 1, 1, 1};
  const cuuint64_t pitch, rows;
  Bytes host;
  uint8_t* data;
  CUtensorMap encoded, *map;
  uint4* image;
};

/// Which byte of its row each byte of a line of 128 holds, by the digit of each 16.
int source_of(int swizzle, int line, int byte) {
  const char* const k16[] = {"01234567", "10325476", "23016745", "32107654", "45670123", "54761032", "67452301", "76543210"};
  const char* const k32[] = {"01234567", "23016745", "45670123", "67452301"};
  const char* const k64[] = {"01234567", "45670123"};
  const char* order = swizzle == CU_TENSOR_MAP_SWIZZLE_NONE             ? k16[0]
                      : swizzle == CU_TENSOR_MAP_SWIZZLE_128B           ? k16[line % 8]
                      : swizzle == CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B ? k64[line % 2]
                                                                        : k32[line % 4];
  const bool flips = swizzle == CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B_FLIP_8B && line % 2 == 1;
  return (order[byte / 16] - '0') * 16 + (byte + (flips ? 8 : 0)) % 16;
}

SCENARIO(swizzle_atoms) {
  for (int swizzle = CU_TENSOR_MAP_SWIZZLE_128B; swizzle <= CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B; ++swizzle) {
    for (const int width : {128, 96}) {  // the narrow box leaves holes
      Tensor tensor(128, 20);
      EXPECT(tensor.tiled(CU_TENSOR_MAP_DATA_TYPE_UINT8, 128, width, 10, swizzle) == CUDA_SUCCESS);
      const Bytes shared = tensor.run({kLoad, width * 10});
      for (int at = 0; at < 1280; ++at) {
        const int source = source_of(swizzle, at / 128, at % 128);
        EXPECT(shared[at] == (source < width ? tensor.host[at / 128 * 128 + source] : kUntouched));
      }
      tensor.run({kStore, 0, {0, 10}}, kTile, shared);
      for (int row = 0; row < 10; ++row) std::copy_n(&tensor.host[row * 128], width, &tensor.host[(10 + row) * 128]);
      EXPECT(tensor.contents() == tensor.host);
    }
  }
}

/// The box is the second half of rows 1 to 8, or with `top` of 2, reaches one row past the tensor.
void expect_packed_load(int type, int swizzle, int top, size_t written = SIZE_MAX) {
  const int group = type == CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B ? 12 : 8;
  const bool padded = type != CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B;
  const int width = padded ? 128 : 256, row_bytes = width / 16 * group;
  Tensor tensor(2 * row_bytes, 9, written == SIZE_MAX ? written : written * 2 * row_bytes);
  EXPECT(tensor.tiled(type, 2 * width, width, 8, swizzle) == CUDA_SUCCESS);
  const Bytes shared = tensor.run({kLoad, 8 * row_bytes, {width, top}}, written == SIZE_MAX ? 1024 : 896);
  for (size_t at = 0; at < shared.size(); ++at) {
    const int source = source_of(swizzle, at / 128, at % 128), row = top + at / 128;
    if (padded && source % 16 >= group) continue;
    const int byte = padded ? source / 16 * group + source % 16 : source;
    EXPECT(shared[at] == (row < 9 ? tensor.host[(2 * row + 1) * row_bytes + byte] : 0));
  }
}

SCENARIO(packed_loads) {
  for (int type = CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B; type <= CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B; ++type) {
    for (const int swizzle : {CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B})
      expect_packed_load(type, swizzle, 2);
  }
}

// The last row was never written, and is not copied back. The other rows are defined, and so is their padding.
SCENARIO(packed_loads_followed) {
  for (int type = CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B; type <= CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B; ++type)
    expect_packed_load(type, CU_TENSOR_MAP_SWIZZLE_128B, 1, 8);
}

//@ [unwritten_nibbles] finding: warning uninitialized-read: the first at byte 896
SCENARIO(unwritten_nibbles) {
  Tensor tensor(64, 8, 7 * 64);
  tensor.tiled(CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B, 128, 128, 8, CU_TENSOR_MAP_SWIZZLE_NONE);
  tensor.run({kLoad, 8 * 64}, 897);
}

SCENARIO(packed_stores) {
  const Bytes shared = scrambled(kTile);
  Tensor six(192, 3), four(32, 3);
  EXPECT(six.tiled(CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B, 256, 128, 4, CU_TENSOR_MAP_SWIZZLE_128B) == CUDA_SUCCESS);
  six.run({kStore, 0, {128, 1}}, kTile, shared);
  for (int at = 0; at < 256; ++at) {
    const int row = 1 + at / 128, element = 128 + source_of(CU_TENSOR_MAP_SWIZZLE_128B, at / 128, at % 128);
    for (int bit = 0; bit < 6; ++bit) {
      uint8_t& byte = six.host[row * 192 + (element * 6 + bit) / 8];
      byte = (byte & ~(1 << (element * 6 + bit) % 8)) | (shared[at] >> bit & 1) << (element * 6 + bit) % 8;
    }
  }
  EXPECT(six.contents() == six.host);
  EXPECT(four.tiled(CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B, 64, 32, 2, CU_TENSOR_MAP_SWIZZLE_NONE) == CUDA_SUCCESS);
  four.run({kStore, 0, {32, 1}}, kTile, shared);
  std::copy_n(&shared[0], 16, &four.host[48]);
  std::copy_n(&shared[16], 16, &four.host[80]);
  EXPECT(four.contents() == four.host);
}

SCENARIO(four_rows) {
  Tensor tensor(144, 10);
  EXPECT(tensor.tiled(CU_TENSOR_MAP_DATA_TYPE_UINT8, 144, 128, 1, CU_TENSOR_MAP_SWIZZLE_128B) == CUDA_SUCCESS);
  const int rows[] = {7, -1, 2, 10};
  const Bytes shared = tensor.run({kGather, 512, {32, rows[0], rows[1], rows[2], rows[3]}});
  for (int at = 0; at < 512; ++at) {
    const int row = rows[at / 128], column = 32 + source_of(CU_TENSOR_MAP_SWIZZLE_128B, at / 128, at % 128);
    EXPECT(shared[at] == (row >= 0 && row < 10 && column < 144 ? tensor.host[row * 144 + column] : 0));
  }
  tensor.run({kScatter, 0, {32, 0, 11, 9, 4}}, kTile, shared);
  std::copy_n(&tensor.host[7 * 144 + 32], 112, &tensor.host[32]);
  std::copy_n(&tensor.host[2 * 144 + 32], 112, &tensor.host[9 * 144 + 32]);
  std::fill_n(&tensor.host[4 * 144 + 32], 112, 0);
  EXPECT(tensor.contents() == tensor.host);
}

SCENARIO(wide_pixels) {
  Tensor tensor(128, 30);
  // The tensor's row that each line holds, or -1 for zeroes.
  const auto expect = [&](const Bytes& shared, std::vector<int> rows) {
    for (size_t at = 0; at < rows.size() * 128; ++at) {
      const int row = rows[at / 128], column = source_of(CU_TENSOR_MAP_SWIZZLE_128B, at / 128, at % 128);
      EXPECT(shared[at] == (row < 0 ? 0 : tensor.host[row * 128 + column]));
    }
  };
  EXPECT(tensor.wide(CU_TENSOR_MAP_IM2COL_WIDE_MODE_W, 6, CU_TENSOR_MAP_SWIZZLE_128B) == CUDA_SUCCESS);
  expect(tensor.run({kWide, 8 * 128, {0, 3, 1, 0}, 2, 0}), {8, 9, -1, 15, 16, 17, 18, 19});
  expect(tensor.run({kWide, 6 * 128, {0, 3, 1, 0}, 0, 1}), {9, -1, 15, 16, 17, 18});
  EXPECT(tensor.wide(CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128, 0, CU_TENSOR_MAP_SWIZZLE_128B) == CUDA_SUCCESS);
  std::vector<int> rows = {-1, -1, 10, 11, 12, 13, 14, -1, 20, 21, 22, 23, 24};
  rows.resize(128, -1);
  expect(tensor.run({kWide128, 128 * 128, {0, -2, 0, 1}}), rows);
}

__global__ void retype(CUtensorMap* map) {
  asm volatile(
      "tensormap.replace.tile.elemtype.global.b1024.b32 [%0], 14;"
      "tensormap.replace.tile.swizzle_mode.global.b1024.b32 [%0], 3;"
      "tensormap.replace.tile.swizzle_atomicity.global.b1024.b32 [%0], 1;" ::"l"(map)
      : "memory");
}

SCENARIO(replaced_fields) {
  Tensor tensor(128, 8);
  tensor.tiled(CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B, 128, 128, 8, CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B);
  const Bytes encoded = tensor.run({kLoad, 512});
  tensor.tiled(CU_TENSOR_MAP_DATA_TYPE_UINT8, 128, 128, 8, CU_TENSOR_MAP_SWIZZLE_NONE);
  retype<<<1, 1>>>(tensor.map);
  EXPECT(tensor.run({kLoad, 512}) == encoded);
}

void run_with_nibbles(Copy copy) {
  Tensor tensor(128, 8);
  tensor.tiled(CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B, 256, 128, 8, CU_TENSOR_MAP_SWIZZLE_NONE);
  tensor.run(copy);
}
SCENARIO(padded_column) { run_with_nibbles({kLoad, 512, {64, 0}}); }
SCENARIO(padded_store) { run_with_nibbles({kStore}); }
SCENARIO(four_tall_rows) { run_with_nibbles({kGather, 256}); }

void run_with_pixels(int mode, Copy copy) {
  Tensor tensor(64, 10);
  tensor.wide(mode, 4);
  tensor.run(copy);
}
SCENARIO(wide_halo_at_128) { run_with_pixels(CU_TENSOR_MAP_IM2COL_WIDE_MODE_W128, {kWide128, 0, {}, 1}); }
SCENARIO(wide_map_plain_copy) { run_with_pixels(-1, {kWide, 256}); }

SCENARIO(refused_maps) {
  Tensor tensor(256, 10);
  const int four = CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B, six = CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B;
  EXPECT(tensor.tiled(six, 128, 128, 1, CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B, 32) == CUDA_SUCCESS);
  for (const CUresult result :
       {tensor.tiled(four, 192, 128, 1, 0), tensor.tiled(four, 256, 256, 1, 0), tensor.tiled(four, 128, 128, 1, 0, 16),
        tensor.tiled(four, 128, 128, 1, CU_TENSOR_MAP_SWIZZLE_64B),
        tensor.tiled(four, 128, 128, 1, CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B),
        tensor.tiled(six, 128, 128, 1, CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B_FLIP_8B),
        tensor.tiled(CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B, 63, 32, 1, 0),
        tensor.tiled(CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B, 64, 16, 1, 0), tensor.tiled(six + 1, 128, 128, 1, 0),
        tensor.tiled(0, 128, 128, 1, CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B + 1), tensor.wide(0, 4, 0), tensor.wide(2, 4)})
    EXPECT(result == CUDA_ERROR_INVALID_VALUE);
}

SCENARIO(refused_on_hopper) {
  Tensor tensor(64, 10);
  EXPECT(tensor.tiled(CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B, 128, 128, 1, 0) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(tensor.tiled(0, 64, 64, 1, CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(tensor.wide(0, 4) == CUDA_ERROR_NOT_SUPPORTED);
}
