// Speed: an array of 28-byte structs, updated in place member by member.
// Usage: particles [scale]
#include "irregular.cuh"

struct Particle { float x, y, z, vx, vy, vz, mass; };

__global__ void advance(Particle* all, float dt) {
  Particle& p = all[blockIdx.x * blockDim.x + threadIdx.x];
  p.x += p.vx * dt, p.y += p.vy * dt, p.z += p.vz * dt;
}

bool run(int blocks) {
  DeviceArray<Particle> d{std::vector<Particle>(blocks * 256, Particle{0, 0, 0, 1, 2, 3, 1})};
  time_kernels([&] { advance<<<blocks, 256>>>(d.get(), 0.5f); });
  for (const Particle& p : d.read()) if (p.x != 0.5f || p.y != 1 || p.z != 1.5f) return false;
  return true;
}

int main(int argc, char** argv) {
  print_ok("particles", run(scaled(6144, argc, argv)));
  return exit_status;
}
