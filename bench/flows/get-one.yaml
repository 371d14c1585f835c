name: get-one
inputs:
  api: { type: string }
steps:
  - id: get
    http.get: ${{ inputs.api }}/items/7
output: steps.get.body
