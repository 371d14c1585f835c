name: quote
version: 1.0.0
capabilities: [net]
inputs:
  item: { type: string }
steps:
  - id: get
    http.get: http://shop.test/quote/${{ inputs.item }}
output: steps.get.body.price
