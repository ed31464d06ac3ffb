# Runs the tests with scripted harnesses on a Mac. It is started by hand, since it has never been run.
name: macOS
on: workflow_dispatch
permissions:
  contents: read
jobs:
  test:
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: brew install fish git-crypt git-lfs
      - run: rustup update stable
      - run: cargo test --locked --workspace --no-fail-fast
