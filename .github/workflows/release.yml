# A tag such as v0.1.0 becomes a draft release, with archives, Debian packages and their checksums.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        # Debian 12, so that the binaries ask for no more than glibc 2.36.
        include:
          - { runner: ubuntu-24.04, container: "rust:1.95-bookworm" }
          - { runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm" }
          - { runner: macos-15, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    # macOS is untried, and must not hold back a release for Linux.
    continue-on-error: ${{ startsWith(matrix.runner, 'macos') }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the toolchain
        run: |
          rustup toolchain install 1.95.0 --profile minimal
          rustup default 1.95.0
      - run: scripts/package
        env:
          DEB_MAINTAINER: ${{ github.repository_owner }} <${{ github.repository_owner }}@users.noreply.github.com>
      - name: Check that the tag names this version
        run: test "$(target/release/capstan --version)" = "capstan ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/

  publish:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum capstan* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." capstan* SHA256SUMS
