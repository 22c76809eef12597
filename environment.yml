# What ./dev installs into .dev/main to build, test and benchmark Sconce.
channels:
  - conda-forge
dependencies:
  - libtorch=2.14.1=cpu*
  - cxx-compiler=2.0
  - meson=1.12
  - ninja=1.13
  - pkg-config=0.29
  - ccache=4.14
  - range-v3=0.12
  - nlohmann_json=3.12
  - zlib=1.3
  - doctest=2.5
  - benchmark=1.9
  # Downloads
  - libcurl=8
  - libarchive=3.8
  - openssl=3
  # sconce-vision
  - libjpeg-turbo=3.2
  - libpng=1.6
  - libwebp-base=1.6
  # sconce-tabular
  - libarrow=25=*cpu
  - libparquet=25
