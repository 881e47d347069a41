// Takes the place of CUDA's runtime, and prints all that a program registers and launches.
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <vector>

struct Dim { unsigned x, y, z; };
struct Configuration { Dim grid, block; size_t shared; void* stream; };
static std::vector<Configuration> pushed;

static std::map<const void*, std::string>& names() {
  static std::map<const void*, std::string> all;
  return all;
}

// Each kernel has "takes" in its name, then the sizes of its parameters in base 36, and an underscore.
static int launch(const void* kernel, Dim grid, Dim block, void** values, size_t shared, void* stream) {
  const std::string& name = names().at(kernel);
  printf("launch %s <<<%u,%u,%u %u,%u,%u %zu %p>>>", name.c_str(), grid.x, grid.y, grid.z, block.x,
         block.y, block.z, shared, stream);
  for (const char* size = strstr(name.c_str(), "takes") + 5; *size != '_'; size++, values++) {
    putchar(' ');
    for (int at = 0; at < std::stoi(std::string(1, *size), nullptr, 36); at++)
      printf("%02x", static_cast<unsigned char*>(*values)[at]);
  }
  return puts("") < 0;
}

extern "C" {
void** __cudaRegisterFatBinary(void* wrapper) {
  printf("module %x\n", *static_cast<unsigned**>(wrapper)[1]);
  return static_cast<void**>(wrapper);
}
void __cudaRegisterFatBinaryEnd(void**) { puts("end"); }
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }
void __cudaRegisterFunction(void**, const void* kernel, char*, const char* name, int, void*, void*,
                            void*, void*, int*) {
  printf("kernel %s\n", (names()[kernel] = name).c_str());
}
void __cudaRegisterVar(void**, void* shadow, char*, const char* name, int, size_t size, int constant, int) {
  printf("variable %s %u %d\n", (names()[shadow] = name).c_str(), unsigned(size), constant);
}
unsigned __cudaPushCallConfiguration(Dim grid, Dim block, size_t shared, void* stream) {
  pushed.push_back({grid, block, shared, stream});
  return 0;
}
int __cudaPopCallConfiguration(Dim* grid, Dim* block, size_t* shared, void** stream) {
  const Configuration last = pushed.back();
  pushed.pop_back();
  *grid = last.grid, *block = last.block, *shared = last.shared, *stream = last.stream;
  return 0;
}
int __cudaGetKernel(const void** handle, const void* kernel) { return *handle = kernel, 0; }
int __cudaLaunchKernel(const void* kernel, Dim grid, Dim block, void** values, size_t shared, void* stream) {
  return launch(kernel, grid, block, values, shared, stream);
}
int cudaLaunchKernel(const void* kernel, Dim grid, Dim block, void** values, size_t shared, void* stream) {
  return launch(kernel, grid, block, values, shared, stream);
}
int cudaMemcpyToSymbol(const void* shadow, const void*, size_t size, size_t, int) {
  return printf("launch of a copy to %s %zu\n", names().at(shadow).c_str(), size) < 0;
}
}
