project('greeter', 'c', version: '1.0')

libraries = meson.project_source_root() / '../lib'
import('python').find_installation(pure: false).extension_module(
  'greeter',
  'greeter.c',
  link_args: ['-L' + libraries, '-lgreeting', '-Wl,--enable-new-dtags,-rpath,' + libraries],
  install: true,
)
