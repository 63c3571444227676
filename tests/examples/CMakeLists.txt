# The programs, run as a user would.

foreach(ranks 1 2 3)
  hearth_launcher(launcher ${ranks})
  foreach(sync blocking nonblocking)
    set(name train-${sync}-${ranks})
    set(command ${launcher} $<TARGET_FILE:hearth-train> --sync ${sync})
    add_test(NAME ${name}
             COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${command}" -DMETRICS=${name}.jsonl
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/expect_accuracy.cmake)
    hearth_run_alone(${name} 300)
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "is not installed")
  endforeach()
endforeach()

hearth_launcher(launcher 3)
set(command ${launcher} $<TARGET_FILE:hearth-train> --sync daso --ranks-per-node 2)
add_test(NAME train-daso
         COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${command}" -DMETRICS=train-daso.jsonl -DDASO=ON
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/expect_accuracy.cmake)
hearth_run_alone(train-daso 300)
set_tests_properties(train-daso PROPERTIES SKIP_REGULAR_EXPRESSION "is not installed")

# Runs a program on three ranks.
function(hearth_add_run name target)
  cmake_parse_arguments(PARSE_ARGV 2 arg FAILS MESSAGE ARGS)
  hearth_launcher(launcher 3)
  set(command ${launcher} $<TARGET_FILE:${target}> ${arg_ARGS})
  add_test(NAME ${name}
           COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${command}" -DFAILS=${arg_FAILS} -DSECONDS=100
                   "-DMESSAGE=${arg_MESSAGE}" -P ${PROJECT_SOURCE_DIR}/tests/comm/expect_outcome.cmake)
  hearth_run_alone(${name} 120)
endfunction()

hearth_add_run(example-arrays hearth-example-arrays)
hearth_add_run(example-regression hearth-example-regression MESSAGE "mean squared error 0\\.000")
hearth_add_run(example-heat-equation hearth-example-heat_equation MESSAGE "the peak is 0\\.381")
hearth_add_run(example-diffusion hearth-example-diffusion MESSAGE "round 30: .*coefficient 0\\.(7|6999)")
hearth_add_run(example-clusters hearth-example-clusters ARGS fashion.h5 clusters.svg
               MESSAGE "50 components explain 0\\.8626")
set_tests_properties(example-clusters PROPERTIES SKIP_REGULAR_EXPRESSION "idx3-ubyte.gz.: cannot open")
hearth_add_run(train-bad-flag hearth-train ARGS --model vgg FAILS MESSAGE "--model: vgg")
hearth_add_run(train-bad-device hearth-train ARGS --device fpu FAILS MESSAGE "unknown device .fpu.")
hearth_add_run(train-missing-file hearth-train ARGS --data none.h5 FAILS MESSAGE "IOError.*none.h5")
hearth_add_run(train-missing-dataset hearth-train ARGS --data ${PROJECT_SOURCE_DIR}/tests/io/from_h5py.h5
               FAILS MESSAGE "no dataset .train/images.")
hearth_add_run(train-unwritable-output hearth-train ARGS --save none/weights.h5
               FAILS MESSAGE "--save: cannot write")
hearth_add_run(train-unknown-output hearth-train ARGS --save weights.pt FAILS MESSAGE "must end in")
hearth_add_run(train-lone-sample hearth-train ARGS --model resnet18 --batch-size 7
               FAILS MESSAGE "a batch of 3 would leave a rank with one sample")
hearth_add_run(train-negative-seed hearth-train ARGS --seed -1
               FAILS MESSAGE "--seed: expected a whole number")
hearth_add_run(train-hexadecimal hearth-train ARGS --epochs 0x1
               FAILS MESSAGE "--epochs: expected a whole number")
hearth_add_run(train-label-out-of-range hearth-train ARGS --classes 9
               FAILS MESSAGE "label 9 of train sample 0")
set_tests_properties(train-label-out-of-range PROPERTIES
                     SKIP_REGULAR_EXPRESSION "fashion-mnist.: cannot open")
hearth_add_run(train-offload-without-gpu hearth-train ARGS --offload-fraction 0.5
               FAILS MESSAGE "--offload-fraction needs --device gpu")
hearth_add_run(train-adam-bf16 hearth-train ARGS --epochs 1 --optimizer adam --precision bf16
               --save lenet.safetensors MESSAGE "test accuracy [78][0-9]\\.")
hearth_add_run(train-loaded hearth-train ARGS --epochs 1 --lr 0 --load lenet.safetensors
               MESSAGE "test accuracy [78][0-9]\\.")
set_tests_properties(train-adam-bf16 PROPERTIES FIXTURES_SETUP weights)
set_tests_properties(train-loaded PROPERTIES FIXTURES_REQUIRED weights)
hearth_add_run(train-lamb-fp16 hearth-train ARGS --epochs 1 --optimizer lamb --precision fp16
               MESSAGE "test accuracy [78][0-9]\\.")
hearth_add_run(train-daso-flag-alone hearth-train ARGS --warmup-epochs 2
               FAILS MESSAGE "--warmup-epochs needs --sync daso")
hearth_add_run(train-bf16-wire hearth-train ARGS --epochs 1 --downcast bf16 --ranks-per-node 2
               MESSAGE "on 2 node.*test accuracy [78][0-9]\\.")
set_tests_properties(train-adam-bf16 train-loaded train-lone-sample train-lamb-fp16 train-bf16-wire
                     PROPERTIES SKIP_REGULAR_EXPRESSION "fashion-mnist.: cannot open")

function(hearth_add_interruptions name signals)
  hearth_launcher(launcher 3)
  list(JOIN launcher " " launcher)
  add_test(NAME train-interrupted-${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/interrupt_training "${signals}" "${launcher}"
                   $<TARGET_FILE:hearth-train> ${ARGN})
  hearth_run_alone(train-interrupted-${name} 300)
endfunction()

string(REPEAT "KILL " 20 kills)
hearth_add_interruptions(nonblocking "TERM ${kills}" --sync nonblocking --optimizer adam)
hearth_add_interruptions(blocking "USR1 KILL" --sync blocking --precision fp16)
hearth_add_interruptions(daso "KILL TERM KILL USR1 KILL KILL" --sync daso --ranks-per-node 2 --precision fp16)
hearth_add_interruptions(resnet "KILL TERM" --model resnet20 --augment --capture --weight-decay 1e-3)
hearth_add_interruptions(zero "KILL TERM KILL KILL" --config ${CMAKE_CURRENT_SOURCE_DIR}/zero3.json)
hearth_add_run(train-zero hearth-train ARGS --epochs 1 --config ${CMAKE_CURRENT_SOURCE_DIR}/zero1.json
               MESSAGE "test accuracy 8[0-9]\\.")
set_tests_properties(train-zero PROPERTIES SKIP_REGULAR_EXPRESSION "fashion-mnist.: cannot open")
hearth_add_run(train-config-and-flag hearth-train ARGS --config zero.json --lr 1
               FAILS MESSAGE "excludes")
hearth_add_run(train-resume-alone hearth-train ARGS --resume FAILS MESSAGE "requires --checkpoint")
hearth_add_run(train-keeps-checkpoint hearth-train ARGS --checkpoint cmake_install.cmake
               FAILS MESSAGE "exists. add --resume")

function(hearth_add_gpt_training name ranks)
  hearth_launcher(launcher ${ranks})
  set(program $<TARGET_FILE:hearth-gpt>)
  add_test(NAME ${name}
           COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${launcher};${program}" -DPROGRAM=${program}
                   "-DFLAGS=${ARGN}" -DFOLDER=${name} -P ${CMAKE_CURRENT_SOURCE_DIR}/train_gpt.cmake)
  hearth_run_alone(${name} 120)
endfunction()

hearth_add_gpt_training(gpt-1 1)
hearth_add_gpt_training(gpt-3 3)
hearth_add_gpt_training(gpt-zero2-bf16-1 1 --zero 2 --bf16)
hearth_add_gpt_training(gpt-zero3-3 3 --zero 3)
hearth_add_run(gpt-empty-shard hearth-gpt ARGS --text ${PROJECT_SOURCE_DIR}/LICENSE --batch-size 2
               --zero 3 --steps 3 --dropout 0.1 --sample 0 MESSAGE "step 3: loss [45]\\.")
hearth_add_run(gpt-missing-text hearth-gpt ARGS --text none.txt FAILS MESSAGE "cannot open .none.txt")
hearth_add_run(gpt-short-text hearth-gpt ARGS --text ${CMAKE_CURRENT_SOURCE_DIR}/zero1.json
               --context 4096 FAILS MESSAGE "a context of 4096 needs 4097")
hearth_add_run(gpt-missing-model hearth-gpt ARGS --load none FAILS MESSAGE "none/config.json")

include(manual.cmake)
