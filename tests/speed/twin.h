// What the OpenCL twins share.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CHECK(status)                                                  \
  do {                                                                 \
    cl_int error_ = (status);                                          \
    if (error_ != CL_SUCCESS) {                                        \
      fprintf(stderr, "line %d: OpenCL error %d\n", __LINE__, error_); \
      exit(1);                                                         \
    }                                                                  \
  } while (0)
#define SET_ARG(index, value) CHECK(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel kernel;

static void open_kernel(const char* source, const char* name) {
  cl_platform_id platform;
  cl_device_id device;
  cl_int status;
  CHECK(clGetPlatformIDs(1, &platform, NULL));
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  CHECK(status);
  queue = clCreateCommandQueue(context, device, 0, &status);
  CHECK(status);
  program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
  CHECK(status);
  CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
  kernel = clCreateKernel(program, name, &status);
  CHECK(status);
}

// A buffer holding a copy of `host`, or uninitialised if that is NULL.
static cl_mem make_buffer(size_t bytes, const void* host) {
  cl_int status;
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, &status);
  CHECK(status);
  if (host) CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, bytes, host, 0, NULL, NULL));
  return buffer;
}

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec * 1e-9;
}

static void finish_timing(double start) {
  CHECK(clFinish(queue));
  fprintf(stderr, "kernel_seconds %.6f\n", now() - start);
}

// Prints the verdict and returns the exit status.
static int finish(const char* name, int ok) {
  clReleaseKernel(kernel);
  clReleaseProgram(program);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
  printf("%s %s\n", name, ok ? "ok" : "FAILED");
  return !ok;
}

// base times the optional scale argument, and at least 1.
static int scaled(int base, int argc, char** argv) {
  const double scale = argc > 1 ? atof(argv[1]) : 1.0;
  if (!(scale > 0 && scale <= 32)) {
    fprintf(stderr, "usage: %s [scale], with 0 < scale <= 32\n", argv[0]);
    exit(2);
  }
  const int count = (int)(base * scale + 0.5);
  return count < 1 ? 1 : count;
}

// SplitMix64, as in the CUDA program.
static uint64_t next_random(uint64_t* state) {
  uint64_t z = *state += 0x9e3779b97f4a7c15ull;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ull;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebull;
  return z ^ (z >> 31);
}

static float* random_floats(size_t n, uint64_t seed) {
  float* values = malloc(n * sizeof(float));
  for (size_t i = 0; i < n; ++i) values[i] = (float)(-1 + 2 * ((double)(next_random(&seed) >> 11) * 0x1p-53));
  return values;
}

static int close_to(double got, double want, double tolerance) {
  return got - want <= tolerance && want - got <= tolerance;
}
