# README.md has the commands.
cmake_minimum_required(VERSION 4.4)
project(lstm_sequence LANGUAGES C CXX)

set(BUNDLE bundle CACHE PATH "The folder that `runnel compile --name lstm` wrote")
include(${BUNDLE}/lstm.cmake)

add_executable(lstm_sequence main.c lstm_sequence.c)
target_link_libraries(lstm_sequence PRIVATE lstm)
