# A device plugin as a project of its own. The file's name is the device's name.
cmake_minimum_required(VERSION 3.21)
project(skeleton LANGUAGES C)

find_package(InfiniRT REQUIRED)

add_library(skeleton MODULE skeleton.c)
set_target_properties(skeleton PROPERTIES PREFIX "" C_STANDARD 11 C_VISIBILITY_PRESET hidden)
# Only the headers: a plugin never links to the library.
target_include_directories(skeleton PRIVATE
                           $<TARGET_PROPERTY:InfiniRT::infinirt,INTERFACE_INCLUDE_DIRECTORIES>)

# The library looks for plugins beside itself.
get_target_property(library InfiniRT::infinirt LOCATION)
cmake_path(GET library PARENT_PATH libdir)
install(TARGETS skeleton LIBRARY DESTINATION ${libdir}/infinirt)
