# Give the compiler and linker the kit's folders, so that no developer prompt is needed. They go
# into the rules, not into CMAKE_CXX_FLAGS, which projects overwrite.

foreach(_language C CXX)
  if(NOT CMAKE_${_language}_COMPILE_OBJECT OR CMAKE_${_language}_COMPILE_OBJECT MATCHES "compile[.]rsp")
    continue()
  endif()
  string(REPLACE "<FLAGS>" "<FLAGS> \"@${CMAKE_CURRENT_LIST_DIR}/compile.rsp\""
    CMAKE_${_language}_COMPILE_OBJECT "${CMAKE_${_language}_COMPILE_OBJECT}")
  foreach(_rule LINK_EXECUTABLE CREATE_SHARED_LIBRARY CREATE_SHARED_MODULE)
    # What comes before the linker embeds a manifest with rc.exe and mt.exe.
    string(REGEX REPLACE "^.*<CMAKE_LINKER>"
      "<CMAKE_LINKER> ${TORCHWELD_LINKER_COMMAND} \"@${CMAKE_CURRENT_LIST_DIR}/link.rsp\""
      CMAKE_${_language}_${_rule} "${CMAKE_${_language}_${_rule}}")
  endforeach()
  string(REPLACE "<CMAKE_AR>" "<CMAKE_AR> ${TORCHWELD_AR_COMMAND}"
    CMAKE_${_language}_CREATE_STATIC_LIBRARY "${CMAKE_${_language}_CREATE_STATIC_LIBRARY}")
endforeach()

# Clang preprocesses, since it finds <windows.h> under any spelling.
set(CMAKE_NINJA_CMCLDEPS_RC 0)
if(NOT CMAKE_RC_COMPILER MATCHES "/rc[.]exe$")
  if(NOT CMAKE_HOST_WIN32)
    set(_beside_source "-I \"`dirname <SOURCE>`\"")
  endif()
  string(JOIN " " _preprocess
    "<CMAKE_RC_COMPILER> clang --driver-mode=cl --target=x86_64-pc-windows-msvc -DRC_INVOKED"
    "\"@${CMAKE_CURRENT_LIST_DIR}/compile.rsp\" <DEFINES> <INCLUDES> -w -TC -P -Fi<OBJECT>.pp -- <SOURCE>")
  set(CMAKE_RC_COMPILE_OBJECT "${_preprocess}"
    "<CMAKE_RC_COMPILER> rc /:no-preprocess ${_beside_source} <INCLUDES> /fo <OBJECT> -- <OBJECT>.pp")
  set(CMAKE_DEPFILE_FLAGS_RC "")
endif()
