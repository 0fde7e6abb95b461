# Checks a whole release before it is uploaded. `demo` stands for the project's name.
name: release
on: [pull_request, workflow_dispatch]

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: pipx run "cibuildwheel>=4" # with examples/cibuildwheel.toml
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl

  check:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          pattern: wheels-*
          merge-multiple: true
          path: wheelhouse
      - run: pip install --no-index --find-links ci wheelfix

      # In one call, so that wheels whose requirements differ are named.
      - run: wheelfix check --format github wheelhouse/*.whl

      # The wheel for this machine, with all that pip would install for it.
      - run: pip download --no-index --no-deps --find-links wheelhouse -d installation demo
      - run: pip download -d installation installation/*.whl
      - run: wheelfix check --together --format github installation

      # pip fetches one wheel at a time. Name each Python and platform that the last release had.
      - run: |
          for python in 3.11 3.12 3.13; do
            for platform in manylinux_2_28_x86_64 manylinux_2_28_aarch64; do
              pip download --no-deps --python-version $python --platform $platform -d published demo
            done
          done
      - run: wheelfix diff --fail-on-loss --format markdown published wheelhouse >> "$GITHUB_STEP_SUMMARY"
