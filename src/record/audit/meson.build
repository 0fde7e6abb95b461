# The audit module that `record` loads into every process. It is freestanding C, and uses none of wheelfix's compiler
# flags: a sanitizer or a stack protector would need a runtime.
audit_module = []
if host_machine.cpu_family() in ['x86_64', 'aarch64']
  # g++ compiles a file as C only if `-x c` comes directly before that file.
  as_c = []
  foreach source : files('module.c', 'symbols.c', 'thunks.c', 'wrappers.c')
    as_c += ['-x', 'c', source]
  endforeach
  audit_module = custom_target(
    depend_files: files('audit.h', 'system.h', '../../../include/wheelfix/record/ledger.h'),
    output: 'audit.so',
    command: [
      meson.get_compiler('cpp').cmd_array(),
      ['-std=gnu11', '-D_GNU_SOURCE', '-I', meson.project_source_root() / 'include'],
      ['-O2', '-Wall', '-Wextra', '-Wshadow', get_option('werror') ? '-Werror' : []],
      ['-ffreestanding', '-fno-stack-protector', '-fvisibility=hidden', '-U_FORTIFY_SOURCE'],
      host_machine.cpu_family() == 'aarch64' ? '-mno-outline-atomics' : [],
      ['-shared', '-fPIC', '-nostdlib', '-s', '-Wl,-z,defs,-z,noexecstack'],
      [as_c, '-o', '@OUTPUT@'],
    ],
  )
endif
