name: Tests

on:
  push: {branches: [main]}
  pull_request:
  workflow_call:

permissions: {contents: read}

jobs:
  tests:
    runs-on: ubuntu-24.04
    container: {image: "debian:12", options: --init}
    timeout-minutes: 60
    steps:
      - run: apt-get update -qq && apt-get install -y -qq ca-certificates git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD" && .ci/run

  wheel:
    runs-on: ubuntu-24.04
    # The wheel is tried in a mount namespace, which an ordinary container may not make.
    container: {image: "debian:12", options: --init --privileged}
    timeout-minutes: 60
    steps:
      - run: apt-get update -qq && apt-get install -y -qq ca-certificates git make
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - run: git config --global --add safe.directory "$PWD" && make lint-workflows wheel test-wheel
      - uses: actions/upload-artifact@v4
        with: {name: wheel, path: dist/*.whl, if-no-files-found: error}

  action:
    needs: wheel
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: wheel, path: dist}
      - id: tools
        run: |
          nvcc=$(scripts/setup nvcc)
          dirname "$nvcc" >> "$GITHUB_PATH"
          echo "wheel=$(ls dist/*.whl)" >> "$GITHUB_OUTPUT"
      - id: racy
        uses: ./
        continue-on-error: true
        with:
          package: ${{ steps.tools.outputs.wheel }}
          build: nvcc examples/reverse.cu -o reverse
          command: ./reverse
          upload: "false"
      - run: test "$STATUS" = 1 && grep -q '"examples/reverse.cu"' warpgrind.sarif
        env:
          STATUS: ${{ steps.racy.outputs.status }}
