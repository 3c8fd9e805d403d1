// Arrays of any element type, with their values beside them as complex doubles for a plain reference to work on.
#pragma once

#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <complex>
#include <type_traits>
#include <vector>

#include "../runtime/scenarios.h"

// Every library returns 0 for success.
#define DO(call) EXPECT(static_cast<int>(call) == 0)

using Number = std::complex<double>;
using Numbers = std::vector<Number>;

template <class T>
constexpr bool kIsComplex = std::is_same_v<T, cuComplex> || std::is_same_v<T, cuDoubleComplex>;

template <class T>
T narrow(Number value) {
  if constexpr (kIsComplex<T>) {
    return T{decltype(T::x)(value.real()), decltype(T::y)(value.imag())};
  } else {
    return T(value.real());
  }
}

template <class T>
Number widen(T value) {
  if constexpr (kIsComplex<T>) {
    return {value.x, value.y};
  } else if constexpr (std::is_class_v<T>) {
    return float(value);
  } else {
    return double(value);
  }
}

/// Exactly `count` elements on the device.
template <class T>
struct Unwritten {
  explicit Unwritten(size_t count) : count(count) { OK(cudaMalloc(&at, count * sizeof(T))); }
  Unwritten(const Unwritten&) = delete;
  ~Unwritten() { cudaFree(at); }
  operator T*() const { return at; }

  void set(const std::vector<T>& elements) {
    OK(cudaMemcpy(at, elements.data(), count * sizeof(T), kToDevice));
    OK(cudaDeviceSynchronize());
  }
  Numbers get() const {
    std::vector<T> elements(count);
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpy(elements.data(), at, count * sizeof(T), kToHost));
    Numbers values;
    for (const T& element : elements) values.push_back(widen(element));
    return values;
  }
  bool holds(const Numbers& wanted, double tolerance = 0) const {
    const Numbers found = get();
    for (size_t index = 0; index < count; ++index) {
      if (!(abs(found[index] - wanted[index]) <= tolerance)) return false;
    }
    return true;
  }

  size_t count;
  T* at;
};

/// Filled with small whole numbers, whose sums every type holds exactly. A test updates `values` as the call should.
template <class T>
struct Buffer : Unwritten<T> {
  explicit Buffer(size_t count) : Unwritten<T>(count) {
    std::vector<T> elements;
    for (size_t index = 0; index < count; ++index) {
      elements.push_back(narrow<T>({rand() % 7 - 3.0, rand() % 7 - 3.0}));
      values.push_back(widen(elements.back()));
    }
    this->set(elements);
  }
  explicit Buffer(std::initializer_list<T> elements) : Unwritten<T>(elements.size()) {
    for (const T& element : elements) values.push_back(widen(element));
    this->set(elements);
  }
  bool matches(double tolerance = 0) const { return this->holds(values, tolerance); }

  Numbers values;
};
