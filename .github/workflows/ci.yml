name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python scripts/dev.py lint
      - run: python scripts/dev.py test

  package:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: The tag names the version in CMakeLists.txt
        run: test "$GITHUB_REF_NAME" = "v$(python3 scripts/dev.py version)"
      - run: python3 scripts/dev.py dist
      - run: python3 scripts/dev.py wheel
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          if-no-files-found: error
          path: |
            dist/*.tar.gz
            dist/*.zip
            dist/*.whl
            dist/*.nupkg
            dist/SHA256SUMS

  # Only this job may write, and it runs none of the project's code.
  release:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: sha256sum --check SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
