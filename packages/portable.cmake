# Links in what a portable wheel cannot take from a shared library.

set(lib ${FRAMEPIPE_TOOLS}/lib)
# The shared HDF5 would bring curl and OpenSSL. The shared Cairo needs X11, which auditwheel leaves to the system.
set_property(TARGET framepipe_hdf5 PROPERTY INTERFACE_LINK_LIBRARIES ${lib}/libhdf5.a ${lib}/libsz.so ${lib}/libz.so dl)
set_property(TARGET PkgConfig::CAIRO PkgConfig::FONTCONFIG PROPERTY INTERFACE_LINK_LIBRARIES
  ${lib}/libcairo.a ${lib}/libfontconfig.a ${lib}/libexpat.a
  ${lib}/libfreetype.so ${lib}/libpixman-1.so ${lib}/libpng16.so ${lib}/libz.so)

# Systems with glibc 2.28 have no libstdc++ for C++20.
add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL,--as-needed,--gc-sections,-rpath-link,${lib})
