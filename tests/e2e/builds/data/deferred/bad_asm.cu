__global__ void bad_asm() { asm volatile("no.such.instruction;"); }

void launch_bad_asm() { bad_asm<<<1, 1>>>(); }
