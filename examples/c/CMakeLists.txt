cmake_minimum_required(VERSION 3.16)
project(upload C)

find_package(Ferrule 0.1 REQUIRED)

add_executable(upload upload.c)
target_link_libraries(upload PRIVATE Ferrule::loader)
