// Include this before any header of Eigen's.
#pragma once

#define EIGEN_MPL2_ONLY
#define EIGEN_NO_IO
#define EIGEN_DONT_PARALLELIZE
// The sizes of a product's blocks decide how its sums are rounded, so they must not follow the machine's caches.
#define EIGEN_NO_CPUID
// Routines run on threads with small stacks.
#define EIGEN_STACK_ALLOCATION_LIMIT 16384
