// Plain matrices on the host, against which the results of the linear algebra are held.
#pragma once

#include <cublas_v2.h>

#include <functional>

#include "buffers.h"

constexpr auto N = CUBLAS_OP_N, T = CUBLAS_OP_T, C = CUBLAS_OP_C;
constexpr auto kLower = CUBLAS_FILL_MODE_LOWER, kUpper = CUBLAS_FILL_MODE_UPPER;
constexpr auto kLeft = CUBLAS_SIDE_LEFT, kRight = CUBLAS_SIDE_RIGHT;
constexpr float kOne = 1, kZero = 0;

struct Matrix {
  Matrix(int rows, int columns, const std::function<Number(int, int)>& element) : rows(rows), columns(columns) {
    for (int index = 0; index < rows * columns; ++index) values.push_back(element(index % rows, index / rows));
  }
  Number operator()(int i, int j) const { return values[i + j * rows]; }

  int rows, columns;
  Numbers values;
};

#define EACH [&](int i, int j)->Number

/// Small whole numbers, with `diagonal` added so that a square one is far from singular.
template <class E>
Matrix random(int rows, int columns, double diagonal = 0) {
  return {rows, columns, EACH{return widen(narrow<E>({rand() % 7 - 3.0 + (i == j) * diagonal, rand() % 7 - 3.0}));
}
}
;
}

inline Matrix identity(int n) { return {n, n, EACH{return i == j; }
}
;
}
inline Matrix corner(const Matrix& a, int rows, int columns) { return {rows, columns, EACH{return a(i, j); }
}
;
}

inline Matrix op(cublasOperation_t how, const Matrix& a) {
  return how == N ? a : Matrix(a.columns, a.rows, EACH { return how == C ? conj(a(j, i)) : a(j, i); });
}

inline Matrix operator*(const Matrix& a, const Matrix& b) {
  EXPECT(a.columns == b.rows);
  return {a.rows, b.columns, EACH{Number sum = 0;
  for (int k = 0; k < a.columns; ++k) sum += a(i, k) * b(k, j);
  return sum;
}
}
;
}
inline Matrix operator*(Number factor, const Matrix& a) { return {a.rows, a.columns, EACH{return factor * a(i, j); }
}
;
}
inline Matrix operator+(const Matrix& a, const Matrix& b) { return {a.rows, a.columns, EACH{return a(i, j) + b(i, j); }
}
;
}

inline bool in_half(cublasFillMode_t half, int i, int j) { return half == kLower ? i >= j : i <= j; }

inline Matrix triangle(cublasFillMode_t half, const Matrix& a, bool unit = false) {
  return {a.rows, a.columns, EACH{return unit && i == j ? 1 : in_half(half, i, j) ? a(i, j) : 0;
}
}
;
}

inline Matrix diagonal(const Matrix& values, int rows, int columns) {
  return {rows, columns, EACH{return i == j ? values(i, 0) : 0;
}
}
;
}

inline bool near(const Matrix& a, const Matrix& b, double tolerance = 2e-3) {
  EXPECT(a.rows == b.rows && a.columns == b.columns);
  for (size_t index = 0; index < a.values.size(); ++index) {
    if (!(abs(a.values[index] - b.values[index]) <= tolerance * std::max(1.0, abs(b.values[index])))) return false;
  }
  return true;
}

/// By columns with no gaps. Only what `put` has written is defined.
template <class E>
struct OnDevice : Unwritten<E> {
  OnDevice(int rows, int columns) : Unwritten<E>(rows * columns), rows(rows), columns(columns) {}
  OnDevice(const Matrix& matrix) : OnDevice(matrix.rows, matrix.columns) {
    std::vector<E> elements;
    for (const Number value : matrix.values) elements.push_back(narrow<E>(value));
    this->set(elements);
  }
  OnDevice(const Matrix& matrix, cublasFillMode_t half, bool unit = false) : OnDevice(matrix.rows, matrix.columns) {
    for (int index = 0; index < rows * columns; ++index) {
      const int i = index % rows, j = index / rows;
      const E element = narrow<E>(matrix(i, j));
      if (in_half(half, i, j) && !(unit && i == j)) OK(cudaMemcpy(this->at + index, &element, sizeof(E), kToDevice));
    }
    OK(cudaDeviceSynchronize());
  }

  Matrix all() const {
    const Numbers found = this->get();
    return {rows, columns, EACH{return found[i + j * rows];
  }
};
}
/// The other half is zeros.
Matrix half(cublasFillMode_t which) const {
  OK(cudaDeviceSynchronize());
  return {rows, columns, EACH{E element{};
  if (in_half(which, i, j)) OK(cudaMemcpy(&element, this->at + i + j * rows, sizeof(E), kToHost));
  return widen(element);
}
}
;
}

int rows, columns;
}
;

/// An array of pointers on the device.
template <class E>
struct Batch : Unwritten<E*> {
  Batch(std::initializer_list<E*> members) : Unwritten<E*>(members.size()) { this->set(members); }
};

/// Undoes the exchanges of rows that an LU factorisation made, and gives L U.
inline Matrix from_lu(const Matrix& lu, const Numbers& pivots) {
  const int k = std::min(lu.rows, lu.columns);
  Matrix a = corner(triangle(kLower, lu, true), lu.rows, k) * corner(triangle(kUpper, lu), k, lu.columns);
  for (int row = k - 1; row >= 0; --row) {
    for (int j = 0; j < a.columns; ++j)
      std::swap(a.values[row + j * a.rows], a.values[int(pivots[row].real()) - 1 + j * a.rows]);
  }
  return a;
}

/// The product of Householder reflections, as LAPACK defines it.
inline Matrix q_of(const Matrix& qr, const Numbers& tau) {
  Matrix q = identity(qr.rows);
  for (int k = 0; k < int(tau.size()); ++k) {
    const Matrix v(qr.rows, 1, EACH { return i < k ? 0 : i == k ? 1 : qr(i, k); });
    q = q * (identity(qr.rows) + -tau[k] * (v * op(C, v)));
  }
  return q;
}

static __global__ void fill(float* to, float value) { to[threadIdx.x] = value; }
