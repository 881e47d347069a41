# The part of the toolchain file that is the same for every kit.

if(NOT TORCHWELD_FOR_WINDOWS)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON CACHE BOOL "")
endif()

foreach(_name PYTHON Python Python3)
  set(${_name}_EXECUTABLE "${TORCHWELD_PYTHON}" CACHE FILEPATH "")
endforeach()
set(PYTHON_INCLUDE_DIR "${TORCHWELD_PYTHON_INCLUDE}" CACHE PATH "")
set(PYTHON_LIBRARY "${TORCHWELD_PYTHON_LIBRARY}" CACHE FILEPATH "")

list(APPEND CMAKE_PREFIX_PATH ${TORCHWELD_PREFIXES})
list(REMOVE_DUPLICATES CMAKE_PREFIX_PATH)
# Last, since torch's include/ has its own fmt, protobuf and others.
list(APPEND CMAKE_SYSTEM_PREFIX_PATH "${TORCHWELD_TORCH}")

if(NOT "${CMAKE_CURRENT_LIST_DIR}/packages.cmake" IN_LIST CMAKE_PROJECT_TOP_LEVEL_INCLUDES)
  # First, so that a dependency provider of the user's own takes over.
  list(PREPEND CMAKE_PROJECT_TOP_LEVEL_INCLUDES "${CMAKE_CURRENT_LIST_DIR}/packages.cmake")
endif()

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TORCHWELD_DRIVES)

if(TORCHWELD_FOR_WINDOWS)
  # Torch has the release runtime, so debug builds take it too.
  set(CMAKE_POLICY_DEFAULT_CMP0091 NEW)
  set(CMAKE_MSVC_RUNTIME_LIBRARY MultiThreadedDLL CACHE STRING "")
  set(CMAKE_TRY_COMPILE_CONFIGURATION Release)
  set(CMAKE_USER_MAKE_RULES_OVERRIDE_C "${CMAKE_CURRENT_LIST_DIR}/windows_rules.cmake")
  set(CMAKE_USER_MAKE_RULES_OVERRIDE_CXX "${CMAKE_CURRENT_LIST_DIR}/windows_rules.cmake")
  list(APPEND CMAKE_SYSTEM_INCLUDE_PATH ${TORCHWELD_MSVC_INCLUDE})
  list(APPEND CMAKE_SYSTEM_LIBRARY_PATH ${TORCHWELD_MSVC_LIB})
endif()

if(TORCHWELD_CLANG_VERSION)
  # CMake cannot tell that `zig clang` takes cl.exe's options. When torchweld compiles, a project
  # sees the compiler that its Windows branches are written for.
  foreach(_language C CXX)
    set(CMAKE_${_language}_COMPILER_ID_RUN TRUE)
    if(TORCHWELD_DRIVES)
      set(CMAKE_${_language}_COMPILER_ID MSVC)
      set(CMAKE_${_language}_COMPILER_VERSION "${TORCHWELD_MSVC_VERSION}")
    else()
      set(CMAKE_${_language}_COMPILER_ID Clang)
      set(CMAKE_${_language}_COMPILER_VERSION "${TORCHWELD_CLANG_VERSION}")
      set(CMAKE_${_language}_SIMULATE_ID MSVC)
      set(CMAKE_${_language}_SIMULATE_VERSION "${TORCHWELD_MSVC_VERSION}")
    endif()
    set(CMAKE_${_language}_COMPILER_FRONTEND_VARIANT MSVC)
    set(CMAKE_${_language}_PLATFORM_ID Windows)
    set(CMAKE_${_language}_COMPILER_ARCHITECTURE_ID x64)
    set(MSVC_${_language}_ARCHITECTURE_ID x64)
    set(CMAKE_${_language}_EXTENSIONS_COMPUTED_DEFAULT OFF)
  endforeach()
  set(CMAKE_C_STANDARD_COMPUTED_DEFAULT 90)
  set(CMAKE_CXX_STANDARD_COMPUTED_DEFAULT 14)
endif()

if(TORCHWELD_SYSROOT)
  list(APPEND CMAKE_SYSTEM_PREFIX_PATH "${TORCHWELD_SYSROOT}/usr")
endif()

if(TORCHWELD_SYSROOT OR (TORCHWELD_FOR_WINDOWS AND NOT CMAKE_HOST_WIN32))
  # This machine's own headers and libraries are for another system. Its programs are still found.
  cmake_path(CONVERT "$ENV{PATH}" TO_CMAKE_PATH_LIST _prefixes NORMALIZE)
  list(TRANSFORM _prefixes REPLACE "/s?bin/?$" "")
  list(APPEND _prefixes /usr /usr/local /opt/local)
  list(APPEND CMAKE_SYSTEM_IGNORE_PREFIX_PATH / ${_prefixes})
  foreach(_prefix "" ${_prefixes})
    foreach(_folder include lib lib64 lib/x86_64-linux-gnu lib/aarch64-linux-gnu)
      list(APPEND CMAKE_SYSTEM_IGNORE_PATH "${_prefix}/${_folder}")
    endforeach()
  endforeach()
  list(TRANSFORM TORCHWELD_PREFIXES APPEND /lib/pkgconfig OUTPUT_VARIABLE _prefixes)
  list(JOIN _prefixes : _prefixes)
  set(ENV{PKG_CONFIG_LIBDIR} "${CMAKE_CURRENT_LIST_DIR}:${_prefixes}")
  unset(ENV{PKG_CONFIG_PATH})
endif()

if(TORCHWELD_DRIVES AND TORCHWELD_FOR_WINDOWS AND TORCHWELD_CUDA)
  list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}/declared_cuda")
endif()

if(TORCHWELD_CUDA AND TORCHWELD_DRIVES)
  # torchweld adds the kit's, unless the project names its own.
  set(CMAKE_CUDA_ARCHITECTURES OFF CACHE STRING "")
elseif(TORCHWELD_DRIVES)
  # A project that looks for CUDA finds none. One that insists fails, and is then given the kit's.
  set(CMAKE_CUDA_COMPILER NOTFOUND)
  set(ENV{CUDACXX} none)
elseif(TORCHWELD_CUDA)
  set(CMAKE_CUDA_ARCHITECTURES "${TORCHWELD_CUDA_ARCHITECTURES}" CACHE STRING "")
endif()
