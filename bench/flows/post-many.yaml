name: post-many
inputs:
  api: { type: string }
  count: { type: integer }
steps:
  - id: each
    for_each:
      over: "[range(inputs.count)]"
      steps:
        - id: post
          http.post:
            url: ${{ inputs.api }}/orders/${{ item }}
            json: { item: "${{ item }}" }
      output: steps.post.status
