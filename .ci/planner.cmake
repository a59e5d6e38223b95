# Settings for compiling ALFWorld's planner. The tests play one short game, so a quick build beats a quick planner.
add_compile_options(-O0 -g0)

function(precompile_the_standard_library)
  if(TARGET downward)
    target_precompile_headers(downward PRIVATE <algorithm> <functional> <iostream> <map> <memory> <set> <sstream>
                              <unordered_map> <unordered_set> <vector>)
  endif()
endfunction()
cmake_language(DEFER CALL precompile_the_standard_library)
