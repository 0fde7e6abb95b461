# The sources of each module, without `.cpp`.
modules = {
  'io': [
    'bytes', 'content', 'error', 'file', 'finding', 'hash', 'json', 'limits', 'output', 'scratch', 'spool',
    'stream_hasher', 'text', 'toml', 'trace', 'transaction', 'workers',
  ],
  'machine': ['machine', 'root'],
  'zip': ['archive', 'cache', 'deflate', 'feeder', 'fingerprint', 'inflate', 'item', 'member', 'splice', 'writer'],
  'elf': [
    'code_references', 'edit', 'facts', 'image', 'layout', 'names', 'payload', 'read_back', 'relocations',
    'rename_symbols', 'shorten', 'skeleton', 'small_library', 'strip', 'stub', 'tables', 'x86',
  ],
  'wheel': ['headers', 'layout', 'names', 'package', 'record', 'requirement', 'variant', 'version'],
  'gpu': [
    'arch', 'catalogue', 'close_up', 'compressed_bundle', 'containers', 'device_code', 'driver', 'prune',
    'recompress', 'resources', 'rewriting', 'uses',
  ],
  'policy': ['exports', 'policy'],
  'python': ['entry_points', 'names', 'source', 'tokenizer', 'writing'],
  'tree': [
    'interpreter', 'mentions', 'neighbours', 'preloader', 'read_directory', 'read_disk', 'read_environment',
    'read_wheel', 'site_packages', 'tree',
  ],
  'resolve': [
    'devices', 'distribution', 'evidence', 'graph', 'host', 'installation', 'loader', 'machines', 'modules',
    'platforms', 'references', 'symbols', 'verdict',
  ],
  'size': ['comparison', 'sizes'],
  'check': [
    'baseline', 'causes', 'check', 'coverage', 'failure_cause', 'impact', 'rules/elf', 'rules/environment',
    'rules/gpu', 'rules/loading', 'rules/package', 'rules/python', 'rules/requirements', 'rules/symbols',
    'surroundings', 'unseen', 'variant',
  ],
  'release': ['losses', 'release', 'targets', 'together'],
  'doctor': ['doctor', 'installer', 'remedies'],
  'provenance': ['licence_texts', 'provenance', 'sbom', 'system_packages'],
  'plan': [
    'apply_edits', 'edit_options', 'file_edits', 'guard', 'guard_files', 'guard_symbols', 'licences', 'matching',
    'plan', 'slimming', 'stubs',
  ],
  'record': ['interpret', 'observe', 'process', 'profile'],
  'slim': ['protected_files', 'slim', 'uncalled'],
  'variants': ['variants'],
  'bundle': [
    'bundle', 'classify', 'closure', 'external_wheels', 'placement', 'python_loader', 'relink', 'requirements',
    'retag', 'warnings',
  ],
  'write': ['directory', 'records', 'write'],
  'cli': [
    'arguments', 'auditwheel', 'bundle', 'check', 'commands', 'console', 'diff', 'doctor', 'edit', 'findings',
    'flags', 'inspect', 'outcomes', 'patchelf', 'record', 'session', 'show', 'tree', 'variants',
  ],
}
