# Replays the committed cassettes, with no key, and fails the build if the agent got worse.
# It expects the harness among your project's dependencies: uv add git+URL-OF-THE-HARNESS
name: agent
on: pull_request
jobs:
  replay:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: astral-sh/setup-uv@v5
      # The baseline comes from the target branch, so that a pull request cannot move it.
      - run: uv run harness replay --baseline "origin/$GITHUB_BASE_REF:reports/baseline"
      - if: always()
        run: cat reports/latest/report.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: reports/latest
