name: wheelfix
channels: [conda-forge, nodefaults]
dependencies:
  # The sysroot makes the program run on glibc 2.28. Its package is named after the machine, so ./dev adds it here.
  - gxx=14
  - gcc=14
  - binutils
  - meson
  - ninja
  - pkg-config
  - cmake
  # Libraries
  - liblief=0.17
  - libzip
  - openssl=3
  - cli11
  - spdlog
  - doctest
  - zlib
  - zlib-ng
  - libdeflate
  - zstd
  - lz4-c
  - libsqlite
  - tomlplusplus
  - nlohmann_json
  # Linters, sanitizers and fuzzing
  - clang-format=22
  - clang-tools=22
  - clangxx=22
  - compiler-rt=22
  - shellcheck
  - actionlint
  # Tests, packaging, and the peers that results are compared with
  - python=3.12
  - pip
  - pip:
      - auditwheel
      - build
      - installer
      - jsonschema
      - meson-python
      - mypy==2.5.*
      - packaging
      - patchelf
      - pyelftools
      - pytest
      - pytest-xdist
      - repairwheel
      - ruff==0.17.*
      - uv
      - wheel
