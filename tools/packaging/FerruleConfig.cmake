# Defines Ferrule::loader, the Unified Runtime's loader with its headers.
if(NOT TARGET Ferrule::loader)
  get_filename_component(_ferrule_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(Ferrule::loader SHARED IMPORTED)
  set_target_properties(Ferrule::loader PROPERTIES
    IMPORTED_LOCATION "${_ferrule_prefix}/lib/libur_loader.so.0"
    IMPORTED_SONAME libur_loader.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_ferrule_prefix}/include")
  unset(_ferrule_prefix)
endif()
