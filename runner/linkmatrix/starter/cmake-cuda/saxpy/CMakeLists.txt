cmake_minimum_required(VERSION 3.21)
project(saxpy LANGUAGES C CUDA)

add_library(saxpy SHARED saxpy.cu)
add_executable(try-saxpy main.c)
target_link_libraries(try-saxpy PRIVATE saxpy)
install(TARGETS saxpy try-saxpy)

enable_testing()
add_test(NAME on-the-host COMMAND try-saxpy host)
add_test(NAME on-the-device COMMAND try-saxpy device)
set_tests_properties(on-the-device PROPERTIES LABELS gpu)
