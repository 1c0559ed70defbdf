name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  test:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.14", "3.15"]
    env:
      FERLEARN_DATA: ${{ github.workspace }}/../ferlearn-data
      FERLEARN_DEVICE: cpu # The macOS runners report an MPS device that cannot be used.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # Without the data, the tests on photographs and the deep lessons would skip.
      - run: python start.py install
      - name: Use the runner's browser
        if: runner.os == 'Linux'
        run: echo "FERLEARN_BROWSER=$(command -v google-chrome)" >> "$GITHUB_ENV"
      - run: python start.py test
      - name: Lint, and check types and imports
        if: runner.os == 'Linux' && matrix.python == '3.15'
        run: |
          source .venv/bin/activate
          ruff check .
          ruff format --check .
          mypy
          lint-imports
      - name: Run the unit tests on the oldest supported OpenCV
        if: runner.os == 'Linux' && matrix.python == '3.15'
        run: |
          .venv/bin/uv pip install "opencv-python-headless==4.14.*"
          python start.py test --unit
