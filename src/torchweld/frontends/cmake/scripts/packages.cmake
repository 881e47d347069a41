# Answer find_package for what the kit supplies. CMake's own modules would run the target's Python
# and programs, or find this machine's.

cmake_policy(VERSION 3.24)
include_guard(GLOBAL)

function(torchweld_interface name)
  if(NOT TARGET ${name})
    add_library(${name} INTERFACE IMPORTED)
    # A project's own pybind11 finds Python in its folder, for the folders above to use.
    if(name MATCHES "^Python")
      set_property(TARGET ${name} PROPERTY IMPORTED_GLOBAL TRUE)
    endif()
    if(ARGC GREATER 1)
      cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "INCLUDES;OPTIONS;LINKS")
      set_target_properties(${name} PROPERTIES
        INTERFACE_INCLUDE_DIRECTORIES "${arg_INCLUDES}"
        INTERFACE_COMPILE_OPTIONS "${arg_OPTIONS}"
        INTERFACE_LINK_LIBRARIES "${arg_LINKS}")
    endif()
  endif()
endfunction()

foreach(_part python pybind11 torch cuda targets)
  include("${CMAKE_CURRENT_LIST_DIR}/${_part}.cmake")
endforeach()

# On torch's one runtime: on Linux that is GCC's, and the loader takes the copy that torch has.
macro(torchweld_find_openmp)
  foreach(_language C CXX CUDA)
    set(OpenMP_${_language}_FOUND TRUE)
    set(OpenMP_${_language}_FLAGS "${TORCHWELD_OPENMP_FLAG}")
    set(OpenMP_${_language}_LIBRARIES "${TORCHWELD_OPENMP_LIBRARY}")
    set(OpenMP_${_language}_VERSION "${TORCHWELD_OPENMP_VERSION}")
  endforeach()
  set(OpenMP_CUDA_FLAGS "-Xcompiler=${TORCHWELD_OPENMP_FLAG}")
  foreach(_language C CXX CUDA)
    torchweld_interface(OpenMP::OpenMP_${_language}
      OPTIONS "$<$<COMPILE_LANGUAGE:${_language}>:${OpenMP_${_language}_FLAGS}>"
      LINKS "${TORCHWELD_OPENMP_LIBRARY}")
  endforeach()
  set(OpenMP_VERSION "${TORCHWELD_OPENMP_VERSION}")
  set(OPENMP_FOUND TRUE)
  set(OpenMP_FOUND TRUE)
endmacro()

macro(torchweld_provide method package)
  if("${package}" STREQUAL "Torch")
    torchweld_find_torch(${ARGN})
  elseif("${package}" MATCHES "^Python3?$")
    torchweld_find_python(${package} ${ARGN})
  elseif("${package}" MATCHES "^Python(Libs|Interp|LibsNew)$")
    torchweld_find_old_python()
  elseif("${package}" STREQUAL "pybind11")
    torchweld_find_pybind11()
  elseif("${package}" STREQUAL "OpenMP")
    torchweld_find_openmp()
  elseif("${package}" MATCHES "^CUDA(Toolkit)?$" AND TORCHWELD_DRIVES AND NOT TORCHWELD_CUDA)
    if(";${ARGN};" MATCHES ";REQUIRED;")
      message(FATAL_ERROR "The project needs a CUDA toolkit.")
    endif()
    set(CMAKE_DISABLE_FIND_PACKAGE_${package} TRUE)
  elseif("${package}" STREQUAL "CUDAToolkit" AND TORCHWELD_CUDA AND CMAKE_CROSSCOMPILING)
    torchweld_find_cuda_toolkit()
  endif()
endmacro()

cmake_language(SET_DEPENDENCY_PROVIDER torchweld_provide SUPPORTED_METHODS FIND_PACKAGE)
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL torchweld_adjust_targets)
