project(
  'wheelfix',
  version: '1.0.0',
  license: 'MIT',
  meson_version: '>=1.1',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2', 'unity_size=100'],
)
if get_option('source_archive')
  subdir_done()
endif
add_languages('cpp', native: false)

# Name, version, and the conda-forge package that provides it.
wanted = [
  ['LIEF', '>=0.17', 'liblief'],
  ['libzip', '>=1.10', 'libzip'],
  ['libcrypto', '>=3', 'openssl'],
  ['CLI11', '>=2.6', 'cli11'],
  ['spdlog', '>=1.12', 'spdlog'],
  ['fmt', '>=10', 'fmt'],
  ['zlib-ng', '>=2.1', 'zlib-ng'],
  ['libdeflate', '>=1.19', 'libdeflate'],
  ['libzstd', '>=1.4', 'zstd'],
  ['liblz4', '>=1.8', 'lz4-c'],
  ['sqlite3', '>=3.8', 'libsqlite'],
  ['tomlplusplus', '>=3.3', 'tomlplusplus'],
  ['nlohmann_json', '>=3.11', 'nlohmann_json'],
]
dependencies = [dependency('threads')]
python = find_program('python3')
missing = []
foreach want : wanted
  found = dependency(want[0], version: want[1], required: false, allow_fallback: true, include_type: 'system')
  dependencies += found
  if not found.found()
    missing += '@0@ @1@ (conda-forge: @2@)'.format(want[0], want[1], want[2])
  endif
endforeach
if missing.length() > 0
  error('missing build dependencies: ' + ', '.join(missing) + '. Install them, or run ./dev build to install them automatically.')
endif

add_project_arguments(
  '-Wshadow',
  '-Wconversion',
  '-Wno-sign-conversion',
  '-Wno-missing-field-initializers',
  '-D_GLIBCXX_ASSERTIONS',
  language: 'cpp',
)
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'cpp')
endif

subdir('src/record/audit')
embedded = custom_target(
  input: [audit_module] + files(
    'data/catalogue/cuda.toml',
    'data/catalogue/errors.toml',
    'data/catalogue/nvidia.toml',
    'data/catalogue/pytorch.toml',
    'data/catalogue/rocm.toml',
    'data/catalogue/system.toml',
    'data/catalogue/xpu.toml',
    'data/causes.toml',
    'data/exports.toml',
    'data/gpus.toml',
    'data/metadata.toml',
    'data/policies.toml',
  ),
  output: 'embedded.cpp',
  command: [python, files('tools/embed.py'), '@OUTPUT@', meson.current_source_dir() / 'data', '@INPUT@'],
)
version = configure_file(output: 'version.hpp', configuration: {'WHEELFIX_VERSION': '"@0@"'.format(meson.project_version())})

subdir('src')
includes = include_directories('include', 'src', '.')

# A unity build (`-Dunity=on`) compiles each module as one unit, which is the fastest way to build everything once.
# Otherwise all sources form one library that shares a precompiled header, which is the fastest way to rebuild a file.
is_unity = get_option('unity') != 'off'
pch = is_unity ? [] : ['src/pch/common.hpp']
sources_by_library = {is_unity ? 'data' : 'core': [embedded]}
foreach module, names : modules
  library_name = is_unity ? module : 'core'
  sources = sources_by_library.get(library_name, [])
  foreach name : names
    sources += files('src' / module / name + '.cpp')
  endforeach
  sources_by_library += {library_name: sources}
endforeach
libraries = {}
foreach name, sources : sources_by_library
  libraries += {
    name: static_library(
      name,
      sources,
      include_directories: includes,
      dependencies: dependencies,
      cpp_pch: pch,
      # Ninja would not notice that a generated source inside a unity file has changed.
      override_options: name == 'data' ? ['unity=off'] : [],
    ),
  }
endforeach

# The unit tests do not use the cli module, so a unity build of them skips its library.
below_cli = []
foreach name, library : libraries
  below_cli += name == 'cli' ? [] : [library]
endforeach
core = declare_dependency(link_with: below_cli, include_directories: includes, dependencies: dependencies)
cli = declare_dependency(link_with: libraries.get('cli', []), dependencies: core)
executable('wheelfix', 'src/cli/main.cpp', dependencies: cli, cpp_pch: pch, install: true)
if get_option('python_package')
  import('python').find_installation().install_sources('python/wheelfix/__init__.py', 'python/wheelfix/__main__.py', subdir: 'wheelfix')
endif

if get_option('tests') or get_option('fuzz')
  subdir('test')
endif
