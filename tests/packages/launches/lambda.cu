#include <cstdio>

__global__ void takes2_here(short);
__global__ void takes4_elsewhere(int value) { printf("%d", value); }

template <class Function>
__global__ void takes4_lambda(Function function) { function(); }

void launch_from_elsewhere() {
  takes2_here<<<11, 12>>>(13);
  int captured = 14;
  takes4_lambda<<<1, 1>>>([=] __device__() { printf("%d", captured); });
}
