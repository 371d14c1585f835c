name: many-calls
inputs:
  api: { type: string }
  count: { type: integer }
steps:
  - id: each
    for_each:
      over: "[range(inputs.count)]"
      steps:
        - id: get
          http.get: ${{ inputs.api }}/items/${{ item }}
        - id: price
          transform: steps.get.body.price
  # Without this file the run fails here, and can be resumed.
  - id: gate
    fs.read: gate.txt
output: steps.each
