name: look-up-many
inputs:
  shop: { type: string }
  queries: { type: array }
steps:
  - id: each
    for_each:
      over: inputs.queries
      steps:
        - id: search
          tool: search-price@1.2.0
          with:
            shop: ${{ inputs.shop }}
            query: ${{ item }}
