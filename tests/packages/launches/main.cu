#include <c10/util/Half.h>

#include <cassert>
#include <complex>
#include <limits>
#include <tuple>
#include <vector>

struct Box { double scale; int sizes[4]; };
enum class Mode { sum, largest };
__constant__ float table[3];
static __device__ int counter;
__device__ int unused_on_the_host;

// In lambda.cu, which nvcc's own host pass compiles.
__global__ void takes4_elsewhere(int);
void launch_from_elsewhere();
__global__ void takes2_here(short value) { counter = value; }

namespace {
__global__ void takes8_anonymous(int* out) {
  assert(out);
  *out = counter++ + table[*out] + unused_on_the_host;
}
}  // namespace
static __global__ void takes1o28_static(char a, Box box, short b, float2 c) {
  printf("%f", a + box.scale + b + c.y);
}
extern "C" __global__ void takes_plain() { __syncthreads(); }

template <class T, Mode mode>
__global__ void __launch_bounds__(64) takes84_template(T* values, float factor) {
  extern __shared__ float shared[];
  assert(factor < std::numeric_limits<float>::max());
  auto [low, high] = std::make_tuple(rsqrtf(factor), __expf(shared[threadIdx.x]));
  values[0] = mode == Mode::sum ? float(values[1]) + low : max(float(values[1]), high);
}

template <class T>
void launch(const std::vector<int>& sizes) {
  const dim3 grid(min(sizes[0], 7), max(sizes[1], 2u), 3);
  takes84_template<T, Mode::largest><<<grid, 64, 128, cudaStream_t(16)>>>((T*)32, sqrt(2.f));
  if (false) takes84_template<T, Mode::sum><<<1, 1>>>(nullptr, 0);
}

int main() {
  const float values[3] = {};
  cudaMemcpyToSymbol(table, values, sizeof values);
  cudaMemcpyToSymbol(counter, values, sizeof(int));
  takes8_anonymous<<<1, 2>>>((int*)64);
  takes1o28_static<<<dim3(3, 4), 5>>>('a', Box{1.5, {1, 2, 3, 4}}, -2, make_float2(1, 2));
  takes_plain<<<6, 7>>>();
  launch<float>({9, 1});
  launch<c10::Half>({2, 5});
  takes4_elsewhere<<<8, 9>>>(10);
  launch_from_elsewhere();
  short argument = 3;
  void* arguments[] = {&argument};
  cudaLaunchKernel(takes2_here, 1, 1, arguments);
}
