name: wheels
on: [push, pull_request]

jobs:
  wheels:
    runs-on: ubuntu-24.04 # or any runner or container that has your CUDA toolkit
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache@v4
        with:
          path: .wheelfix-cache
          key: wheelfix-${{ github.run_id }}
          restore-keys: wheelfix-
      - run: pip install --no-index --find-links ci wheelfix
      - run: pip wheel --no-deps -w dist .
      - run: wheelfix bundle --from /usr/local/cuda/lib64 --cache .wheelfix-cache --cache-size 4GiB dist/*.whl
      - run: wheelfix check --format github --max-size 1GiB wheelhouse/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: wheelhouse/*.whl
