#include "frameworks/owners.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <set>
#include <string>

namespace wg::frameworks {
namespace {

TEST(Owners, KnowAFrameworkByItsPackageOrSoname) {
  const std::pair<const char*, const char*> cases[] = {
      {"/env/lib/python3.11/site-packages/torch/cuda/__init__.py", "PyTorch"},
      {"/usr/lib/python3/dist-packages/torch/include/ATen/ATen.h", "PyTorch"},
      {"/env/site-packages/torch/lib/libcublas.so.12", "PyTorch"},
      {"/opt/anywhere/libtorch_cuda.so", "PyTorch"},
      {"/cache/ABC/__triton_launcher.cpython-311-x86_64-linux-gnu.so", "Triton"},
      {"/env/site-packages/numba_cuda/numba/cuda/dispatcher.py", "numba"},
      {"/env/site-packages/nvidia/cudnn/lib/libcudnn_ops.so.9", "NVIDIA's libraries"},
      {"/env/site-packages/mine.libs/libcufft-0c2a3f5e.so.11.3", "NVIDIA's libraries"},
      {"/env/site-packages/mine.libs/libcufft-0c2a3f5e-99aabbcc.so.11", "NVIDIA's libraries"},
      {"/env/site-packages/mine.libs/libcudart.41118559.so.12", "bindings"},
      {"/lib-dynload/_ctypes.cpython-311-x86_64-linux-gnu.so", "bindings"},
  };
  for (const auto& [path, name] : cases) EXPECT_EQ(owner_of(path).name, name) << path;
}

TEST(Owners, LeaveLookalikesToTheUser) {
  for (const char* path : {"", "/", "app", "/home/libtorch_demo/app", "/home/libcufft-bench/app", "/home/libcufft",
                           "/home/libtorch_demo.so", "/home/libcufft-bench.so", "/home/libcufft.solver",
                           "/home/libcublas_helpers.so.1", "/home/libc10.so/app", "/home/my-packages/torch/app",
                           "/home/torch/train.py", "/env/site-packages/torchvision/_C.so",
                           "/env/site-packages/mine/torch/ops.py", "/home/mine/include/torch/ops.h"}) {
    EXPECT_TRUE(owner_of(path).is_user()) << path;
  }
}

TEST(Owners, KnowHeadersByTheFoldersBesideThem) {
  const std::string root = testing::TempDir() + "owners_" + std::to_string(getpid());
  for (const char* folder : {"ATen", "c10", "torch", "mine"})
    std::filesystem::create_directories(root + "/include/" + folder);
  EXPECT_EQ(owner_of(root + "/include/c10/core/Device.h").name, "PyTorch");
  EXPECT_TRUE(owner_of(root + "/include/mine/kernel.h").is_user());
  std::filesystem::remove_all(root);
}

TEST(Owners, KnowAPackageWhereverItWasInstalled) {
  const std::string root = testing::TempDir() + "packages_" + std::to_string(getpid());
  for (const char* folder : {"/target/cupy_cuda13x-14.dist-info", "/checkout/triton.egg-info", "/mine/mine.egg-info"})
    std::filesystem::create_directories(root + folder);
  EXPECT_EQ(owner_of(root + "/target/cupy/cuda/compiler.py").name, "CuPy");
  EXPECT_TRUE(is_in_package(root + "/target/cupyx/jit/_compile.py", "cupyx/jit"));
  EXPECT_EQ(owner_of(root + "/checkout/triton/runtime/jit.py").name, "Triton");
  for (const char* file : {"/mine/triton/kernels.py", "/target/mine/triton/kernels.py", "/checkout/torch/ops.py"})
    EXPECT_TRUE(owner_of(root + file).is_user()) << file;
  std::filesystem::remove_all(root);
}

TEST(Table, GivesEachPackageAndLibraryToOneRow) {
  std::set<std::string_view> packages, libraries;
  for (const Framework& framework : table()) {
    EXPECT_FALSE(framework.is_user());
    for (const std::string_view package : framework.packages) EXPECT_TRUE(packages.insert(package).second) << package;
    for (const std::string_view library : framework.libraries) {
      EXPECT_TRUE(libraries.insert(library).second) << library;
      EXPECT_EQ(&owner_of("/lib/" + std::string(library) + ".so"), &framework) << library;
    }
  }
}

}  // namespace
}  // namespace wg::frameworks
