name: browserflow
description: Verify flows against their journals, or check a service against recorded traffic.
branding:
  icon: repeat
  color: green

inputs:
  journals:
    description: Journals to verify; one file, directory or glob per line.
  snapshot:
    description: Recorded traffic to replay; a snapshot, a HAR file or a journal.
  target:
    description: The URL of the changed build. Required with `snapshot`.
  base:
    description: The URL of the build before the change, to compare with instead of the recording.
  reset:
    description: A shell command that restores the data before each pass.
  allow-writes:
    description: Endpoints whose writes may be sent, such as `POST /orders`; one per line.
  expect:
    description: Endpoints or fields that are expected to change; one per line.
  noise-runs:
    description: Extra passes over the base, to detect nondeterministic values (noise).
  outbound-proxy:
    description: The loopback address of the proxy that stubs the builds' outbound calls.
  config:
    description: The configuration file for the traffic check, instead of browserflow.toml.
  intent:
    description: What the change is intended to do, such as the pull request's title.
  code-diff:
    description: A file that contains the change's diff, for judging `intent`.
  anthropic-api-key:
    description: The Anthropic API key for judging `intent`.
  fail-on-regression:
    description: Whether a regression fails the step. An error always does.
    default: "true"
  working-directory:
    description: The directory that the other paths are relative to.
    default: .
  version:
    description: The release to install. By default, the one that this Action belongs to.
  binary:
    description: A browserflow binary to use, instead of a release.

outputs:
  verdict:
    description: One of `pass`, `intended`, `regression` and `error`.
    value: ${{ steps.check.outputs.verdict }}
  report:
    description: The path of the Markdown report, for `gh pr comment --body-file`.
    value: ${{ steps.check.outputs.report }}

runs:
  using: composite
  steps:
    # Inputs are passed as environment variables to prevent shell injection.
    - id: check
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/github-action"
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        INPUT_JOURNALS: ${{ inputs.journals }}
        INPUT_SNAPSHOT: ${{ inputs.snapshot }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_RESET: ${{ inputs.reset }}
        INPUT_ALLOW_WRITES: ${{ inputs.allow-writes }}
        INPUT_EXPECT: ${{ inputs.expect }}
        INPUT_NOISE_RUNS: ${{ inputs.noise-runs }}
        INPUT_OUTBOUND_PROXY: ${{ inputs.outbound-proxy }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_INTENT: ${{ inputs.intent }}
        INPUT_CODE_DIFF: ${{ inputs.code-diff }}
        INPUT_ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key }}
        INPUT_FAIL_ON_REGRESSION: ${{ inputs.fail-on-regression }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_BINARY: ${{ inputs.binary }}
