name: yaml-template-in-braces
inputs:
  query: { type: string }
steps:
  - id: page
    mode: read
    browser:
      - fill: { target: "#q", value: ${{ inputs.query }} }
