# Plain zlib is the independent judge of deflate streams.
zlib = dependency('zlib', include_type: 'system')
support = declare_dependency(
  link_with: static_library(
    'support',
    files('unit/support/sample_elf.cpp', 'unit/support/streams.cpp', 'unit/support/trees.cpp'),
    dependencies: [core, zlib],
  ),
  dependencies: [core, zlib],
)

if get_option('tests')
  executable(
    'unit-tests',
    files(
      'unit/main.cpp',
      'unit/elf.cpp',
      'unit/gpu.cpp',
      'unit/guards.cpp',
      'unit/loader.cpp',
      'unit/noise.cpp',
      'unit/overlap.cpp',
      'unit/planner.cpp',
      'unit/python.cpp',
      'unit/quota.cpp',
      'unit/rules.cpp',
      'unit/splice.cpp',
      'unit/text.cpp',
      'unit/transaction.cpp',
      'unit/wheel.cpp',
      'unit/x86.cpp',
      'unit/zip.cpp',
    ),
    dependencies: [support, dependency('doctest', include_type: 'system')],
    cpp_pch: 'unit/pch/common.hpp',
    # doctest names each test case after its line, so two files cannot share a translation unit.
    override_options: ['optimization=0', 'unity=off'],
  )
endif

if get_option('fuzz')
  fuzzers = []
  foreach name : ['archive', 'config', 'device', 'edit', 'facts', 'metadata', 'python', 'splice']
    fuzzers += executable(
      'fuzz-' + name,
      files('fuzz/entry.cpp', 'fuzz' / name + '.cpp'),
      dependencies: [support, cli],
      link_args: '-fsanitize=fuzzer',
      build_by_default: false,
    )
  endforeach
  alias_target('fuzzers', fuzzers)
endif
