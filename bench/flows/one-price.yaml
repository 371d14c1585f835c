name: one-price
inputs:
  api: { type: string }
  id: { type: integer }
steps:
  - id: get
    http.get: ${{ inputs.api }}/items/${{ inputs.id }}
  - id: shape
    transform:
      title: steps.get.body.name
      price: steps.get.body.price
  - id: notify
    when: steps.shape.price < 500
    http.post:
      url: ${{ inputs.api }}/orders/${{ inputs.id }}
      json:
        text: ${{ steps.shape.title }} is now ${{ steps.shape.price }}
output: steps.shape
