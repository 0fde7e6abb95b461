# The sources of each module, without `.cpp`.
modules = {
  'io': [
    'bytes', 'content', 'error', 'file', 'finding', 'hash', 'json', 'limits', 'output', 'process', 'scratch', 'spool',
    'stream_hasher', 'text', 'toml', 'trace', 'transaction', 'workers',
  ],
  'system': ['sysroot', 'system'],
  'zip': ['archive', 'cache', 'deflate', 'feeder', 'fingerprint', 'inflate', 'item', 'member', 'splice', 'writer'],
  'elf': [
    'code_references', 'edit', 'image', 'info', 'layout', 'names', 'payload', 'read_back', 'relocations',
    'rename_symbols', 'shorten', 'skeleton', 'small_library', 'strip', 'stub', 'stub_code', 'tables', 'x86',
  ],
  'wheel': ['headers', 'layout', 'metadata_fields', 'names', 'package', 'record', 'requirement', 'variant', 'version'],
  'gpu': [
    'arch', 'catalogue', 'compact', 'compressed_bundle', 'containers', 'device_code', 'driver', 'prune', 'recompress',
    'resources', 'rewriting', 'uses',
  ],
  'policy': ['exports', 'policy'],
  'python': ['entry_points', 'names', 'source', 'tokenizer', 'writing'],
  'tree': [
    'interpreter', 'mentions', 'other_packages', 'preloader', 'read_directory', 'read_disk', 'read_environment',
    'read_wheel', 'site_packages', 'tree',
  ],
  'resolve': [
    'constants', 'devices', 'distribution', 'graph', 'installation', 'load_hints', 'load_models', 'loader', 'modules',
    'platform_tag', 'platforms', 'reference_search', 'references', 'references_elf', 'references_python', 'symbols',
    'system_libraries',
  ],
  'size': ['comparison', 'sizes'],
  'check': [
    'baseline', 'causes', 'check', 'coverage', 'failure_cause', 'impact', 'missing_packages', 'rules/contents',
    'rules/elf', 'rules/environment', 'rules/gpu', 'rules/imports', 'rules/installed', 'rules/loading',
    'rules/metadata_fields', 'rules/optional', 'rules/package', 'rules/python', 'rules/requirements', 'rules/symbols',
    'symbol_providers', 'variant',
  ],
  'release': ['losses', 'pairs', 'release', 'targets', 'together'],
  'doctor': [
    'conda', 'doctor', 'fixes', 'import_causes', 'import_names', 'import_run', 'imports', 'installer',
    'python_checks',
  ],
  'provenance': ['licence_texts', 'provenance', 'sbom', 'system_packages'],
  'plan': [
    'apply_edits', 'edit_options', 'file_edits', 'identity', 'licences', 'matching', 'members', 'metadata_edits',
    'optional', 'optional_imports', 'optional_requirements', 'plan', 'safety_check', 'safety_files', 'safety_symbols',
    'slimming', 'stubs', 'tags',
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
