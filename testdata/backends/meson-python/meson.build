project('demo', 'c')
import('python').find_installation(pure: false).extension_module(
  'ext',
  'ext.c',
  link_args: '-ldep',
  gnu_symbol_visibility: 'default',
  install: true,
)
