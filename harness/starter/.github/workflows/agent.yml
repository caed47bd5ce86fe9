# Replays the committed cassettes, with no key, and fails the pull request if the agent got worse.
# The harness must be among your project's dependencies:
#   uv init --bare    # unless you have a pyproject.toml
#   uv add git+URL-OF-THE-HARNESS
name: agent
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  replay:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: astral-sh/setup-uv@v5
      # Named here, so that a pull request cannot move its own baseline by editing the suite.
      - run: uv run harness replay --baseline "origin/$GITHUB_BASE_REF"
      - name: Show the verdict and the prompt's diff
        if: ${{ !cancelled() && hashFiles('reports/latest/report.md') }}
        continue-on-error: true  # a pull request from a fork may not comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: |
          cat reports/latest/report.md >> "$GITHUB_STEP_SUMMARY"
          gh pr comment "$NUMBER" --body-file reports/latest/report.md --edit-last --create-if-none
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: reports/latest
