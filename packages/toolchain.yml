# What the portable wheel is built with. Its libraries must ask no more of a system than glibc 2.28 and GCC 7's
# libstdc++, which holds some of them back; auditwheel refuses the wheel otherwise.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - cmake=3.31
  - ninja
  - pkg-config
  - gxx_linux-64=12.4
  - sysroot_linux-64=2.28
  - blosc=1.21.6
  - cairo=1.18.0
  - cli11=2.3
  - expat
  - fmt=9.1
  - giflib=5.2
  - hdf5-static=1.12.2
  - howardhinnant_date=3
  - libdeflate
  - libhwy=1.1
  - liblzf
  - nlohmann_json=3.11
  - tbb=2021.5.0=h924138e_1
  - tbb-devel=2021.5.0
  - utfcpp=4.0.6
  - xorg-xorgproto  # Named by Cairo's pkg-config file.
  - yaml-cpp-static=0.8
  - zlib
  - zstd
