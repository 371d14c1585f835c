name: get-many
inputs:
  api: { type: string }
  count: { type: integer }
steps:
  - id: each
    for_each:
      over: "[range(inputs.count)]"
      parallel: 1
      steps:
        - id: get
          http.get: ${{ inputs.api }}/items/${{ item }}
      output: steps.get.body.price
