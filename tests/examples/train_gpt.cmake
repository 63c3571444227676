# Trains a small GPT with COMMAND and FLAGS, in FOLDER, until it knows a text by heart. Then PROGRAM
# alone must give the same text from the saved model.
set(sentence "Viktor wärmt für zwölf Gäste große Töpfe am Herd, bis es qualmt.")
string(REPEAT "${sentence}\r\n" 20 text)
file(REMOVE_RECURSE ${FOLDER})
file(WRITE ${FOLDER}/text.txt "${text}")

function(expect_sentence)
  execute_process(COMMAND ${ARGN} --prompt Viktor --sample 80 --temperature 0
                  OUTPUT_VARIABLE sample ENCODING UTF-8 COMMAND_ERROR_IS_FATAL ANY)
  if(NOT sample MATCHES "^${sentence}")
    message(FATAL_ERROR "expected \"${sentence}\", got \"${sample}\"")
  endif()
endfunction()

expect_sentence(${COMMAND} ${FLAGS} --text ${FOLDER}/text.txt --save ${FOLDER}/model --steps 250
                --lr 0.01 --context 12 --width 32 --layers 2 --heads 2)
expect_sentence(${PROGRAM} --load ${FOLDER}/model)

execute_process(COMMAND ${COMMAND} --load ${FOLDER}/model --tokens 86,105,107 --sample 3
                        --temperature 0 --logits ${FOLDER}/logits.csv
                OUTPUT_VARIABLE sample COMMAND_ERROR_IS_FATAL ANY)
file(STRINGS ${FOLDER}/logits.csv rows)
list(LENGTH rows count)
if(NOT (sample STREQUAL "86,105,107,116,111,114\n" AND count EQUAL 3))
  message(FATAL_ERROR "expected \"Viktor\" and 3 rows of logits, got ${sample} and ${count}")
endif()
