# Runs PROGRAM to write its man pages and shell completions into FOLDER.
function(generate file)
  execute_process(COMMAND ${PROGRAM} generate ${ARGN} OUTPUT_FILE ${FOLDER}/${file}
                  RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "auxc2c generate ${ARGN} failed: ${status}")
  endif()
endfunction()

file(MAKE_DIRECTORY ${FOLDER}/man1)
generate(auxc2c bash)
generate(_auxc2c zsh)
generate(man1/auxc2c.1 man)
file(STRINGS ${FOLDER}/man1/auxc2c.1 references REGEX "^\\.BR auxc2c")
foreach(reference ${references})
  string(REGEX REPLACE ".*-([a-z]+) .*" "\\1" command "${reference}")
  generate(man1/auxc2c-${command}.1 man ${command})
endforeach()
