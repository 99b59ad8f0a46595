cmake_minimum_required(VERSION 3.21)
project(saxpy LANGUAGES CUDA)

add_executable(saxpy saxpy.cu)
install(TARGETS saxpy)

enable_testing()
add_test(NAME on-the-host COMMAND saxpy host)
add_test(NAME on-the-device COMMAND saxpy device)
set_tests_properties(on-the-device PROPERTIES LABELS gpu)
